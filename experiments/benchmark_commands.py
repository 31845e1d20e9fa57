"""Time every command and public function at a usual size and at ten times that, in CPU seconds and peak memory.

    python experiments/benchmark_commands.py corpus.jsonl

The corpus is any table of `question` and `text`; questions are cut to 30 words and texts to 60, and repeated with a
number in front as often as a size needs. The model is a stand-in with two narrow random blocks and a real vocabulary,
so the times show what stylescope adds around a model; `benchmark.py` times the model's own work. Each figure
is a fresh process, imports included. Not for Windows.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import click
from benchmark import save_random

from stylescope.cli.options import DEMO_MODEL
from stylescope.inputs import read_rows

SETUP = """
import json, sys
import stylescope as ss
from stylescope import corpus
n = int(sys.argv[1])
model = lambda folder="../model": ss.load_model(folder)
texts = lambda: [json.loads(line)["text"] for line in open("traces.jsonl")]
"""
# A child's peak memory starts from its parent's, so a small process stands in between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
print(f"{used.ru_utime + used.ru_stime:,.1f} s, {megabytes:,.0f} MB")
"""
# A job's usual size, its unit, its command and its Python call. Later jobs read the folders of earlier ones.
JOBS = {
    "measure": (2000, "texts", "measure traces.jsonl --json", "list(map(ss.measure, texts()))"),
    "sweep": (
        60,
        "tasks",
        "sweep --tasks tasks.jsonl --max-new-tokens 16 --model ../model --out sweep",
        "ss.sweep(model(), tasks='tasks.jsonl', max_new_tokens=16, out='sweep-py')",
    ),
    "report": (60, "tasks", "report sweep", "ss.write_report('sweep-py')"),
    "compare": (
        60,
        "tasks",
        "compare 'Keep it brief.' 'Be concise.' --tasks tasks.jsonl --model ../model",
        "ss.compare(model(), 'Keep it brief.', 'Be concise.', tasks='tasks.jsonl')",
    ),
    "sample_cloud": (30, "samples", None, "ss.sample_cloud(model(), 'Describe the ocean.', samples=n)"),
    "name_difference": (4, "texts", None, "ss.name_difference(model(), texts()[::2], texts()[1::2])"),
    "axes": (
        1,
        "prompt",
        "axes --prompts tasks.jsonl --model ../model --out axes",
        "ss.find_axes(model(), 'tasks.jsonl', 'axes-py')",
    ),
    "steer": (
        128,
        "tokens",
        "steer axes --axis 1 Hello --max-new-tokens {n}",
        "ss.steer(model(), 'axes-py', 'Hello', axis=1, max_new_tokens=n)",
    ),
    "evaluate": (1, "prompt", "evaluate axes --wishes wishes.jsonl", None),
    "export": (60, "tasks", "export sweep --style brief_1 --out vector.gguf", None),
    "corpus fit": (
        2000,
        "traces",
        "corpus fit traces.jsonl --model ../model --out fit",
        "corpus.fit_styles(model(), 'traces.jsonl', 'fit-py')",
    ),
    "corpus assign": (
        10_000,
        "traces",
        "corpus assign fit traces.jsonl --out assigned",
        "corpus.assign_styles(ss.load_corpus_styles('fit-py'), 'traces.jsonl', 'assigned-py')",
    ),
    "corpus weights": (
        10_000,
        "traces",
        "corpus weights fit traces.jsonl --out data",
        "corpus.write_weights(ss.load_corpus_styles('fit-py'), 'traces.jsonl', 'data-py')",
    ),
    "corpus train": (
        100,
        "traces",
        "corpus train traces.jsonl --model ../model --out tuned",
        "corpus.finetune(model(), 'traces.jsonl', 'tuned-py')",
    ),
    "corpus eval": (
        10,
        "questions",
        "corpus eval questions.jsonl tuned --max-new-tokens 32 --out scores",
        "corpus.evaluate([model('tuned-py')], 'questions.jsonl', 'scores-py', max_new_tokens=32)",
    ),
}


def write_inputs(rows: list[dict[str, str]], size: int, folder: Path) -> None:
    def cut(text: str, words: int) -> str:
        return " ".join(text.split(" ")[:words])

    traces = [
        {
            "question": f"{n // 4}. {cut(row['question'], 30)}",
            "text": f"{n}. {cut(row['text'], 60)}",
            "style": 1 + n % 2,
        }
        for n, row in enumerate(islice(cycle(rows), size))
    ]
    asked = [f"{n}) {cut(row['question'], 30)}" for n, row in enumerate(islice(cycle(rows[::4]), size))]
    tables = {
        "traces": traces,
        "tasks": [{"text": question} for question in asked],
        "questions": [{"question": question, "answer": "1"} for question in asked],
    }
    if (sheet := folder / "axes/sheets/wishes.csv").exists():
        tables["wishes"] = [{**row, "sliders": "formal, brief, warm"} for row in read_rows(sheet, ["item"])]
    for name, table in tables.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table), encoding="utf-8")


def cost(arguments: list[str], folder: Path) -> str:
    command = [sys.executable, "-c", METER, sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(done.stderr[-2000:])
    return done.stdout.strip()


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True))
@click.option("--jobs", default=",".join(JOBS), help="Comma-separated, after those whose folders they read.")
@click.option("--keep", type=click.Path(path_type=Path), help="Work in this new folder, and leave it.")
def main(file: str, jobs: str, keep: Path | None) -> None:
    rows = list(map(dict, read_rows(file, ["question", "text"], may_be_empty=["text"])))
    click.echo("| Job | Usual size | Command | Ten times | Python | Ten times |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        root = keep or Path(scratch)
        save_random("stand-in", DEMO_MODEL, root / "model")
        for job in jobs.split(","):
            usual, unit, command, call = JOBS[job]
            commands, calls = [], []
            for size, folder in ((usual, root / "usual"), (10 * usual, root / "large")):
                folder.mkdir(exist_ok=True)
                write_inputs(rows, size, folder)
                words = shlex.split(command.format(n=size)) if command else None
                commands.append(cost(["-m", "stylescope", *words], folder) if words else "–")
                calls.append(cost(["-c", SETUP + call, str(size)], folder) if call else "–")
            click.echo(f"| `{job}` | {usual:,} {unit} | {' | '.join(commands + calls)} |")


if __name__ == "__main__":
    main()
