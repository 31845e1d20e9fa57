"""Replicates Marinescu, Oermann and Cho, "Reason in Style" (2026), at a laptop's scale.

    python experiments/reason_in_style.py recover four_writers.jsonl writer --out runs/writers --ablate
    python experiments/reason_in_style.py gsm8k grade-school-math/grade_school_math/data --out runs/gsm8k

`recover` takes rows of `question`, `text` and a label that training never sees. The two files in the manual were
drawn from `results/*/model_outputs.json` of github.com/tatsu-lab/alpaca_eval (CC BY-NC 4.0). `gsm8k` takes the data
folder of github.com/openai/grade-school-math (MIT). Every fit uses the default settings, and every score comes from
questions that were not trained on. A run that is stopped resumes.
"""

import argparse
import json
import re
import time
from pathlib import Path

import stylescope as ss
from stylescope import corpus
from stylescope.cli.options import DEMO_MODEL
from stylescope.cli.output import finish, say
from stylescope.corpus.settings import ARMS, LOSS_WEIGHTS

# From a random start the heads have further to go, so they get a higher learning rate.
RANDOM = {"random_start": True, "learning_rate": 3e-3}
ABLATIONS = {
    "start-only": {"steps": 0},
    "reconstruction-only": {**RANDOM, "losses": {name: 0 for name in LOSS_WEIGHTS if name != "reconstruction"}},
    "random-start": RANDOM,
}


def fit(model, traces, out, label, features_from=None, **settings):
    started = time.process_time()
    settings = corpus.FitSettings(label_column=label, **settings)
    result = corpus.fit_styles(model, traces, out, settings, features_from=features_from, name_styles=not features_from)
    say(f"\n== {out} ({time.process_time() - started:.0f} CPU seconds)")
    finish(result)
    for row in result.tables["recovery"]:
        probe = f"probe {row['probe']:.1%}" if "probe" in row else ""
        say(f"  {row['features']:45} ARI {row['ari']:5.2f}  NMI {row['nmi']:.2f}  {probe}")
    return result


def recover(model, args):
    default = fit(model, args.file, args.out / "default", args.label)
    for name in ABLATIONS if args.ablate == [] else args.ablate or ():
        count = len(default.summary["styles"])
        fit(model, args.file, args.out / name, args.label, default.folder, styles=count, **ABLATIONS[name])


def read_gsm8k(folder):
    """Each question with its answer and its traces: the plain, the Socratic, and the models' correct solutions."""
    files = ("test.jsonl", "test_socratic.jsonl", "example_model_solutions.jsonl")
    tables = [map(json.loads, (folder / name).read_text(encoding="utf-8").splitlines()) for name in files]
    for plain, socratic, models in zip(*tables, strict=True):
        written = [("plain", plain["answer"]), ("socratic", socratic["answer"])]
        written += [("model", v["solution"]) for v in models.values() if isinstance(v, dict) and v["is_correct"]]
        # One mark for the final answer, or the mark alone would give the models away. Calculator calls are dropped.
        traces = [
            {"question": plain["question"], "writer": writer, "text": re.sub(r"(?m)^A: ", "#### ", cleaned)}
            for writer, text in written
            for cleaned in [re.sub(r"<<.*?>>", "", text)]
        ]
        yield {"question": plain["question"], "answer": plain["answer"], "traces": traces}


def gsm8k(model, args):
    rows = list(read_gsm8k(args.folder))
    traces = [trace for row in rows[: args.questions] for trace in row["traces"]]
    unseen = [{"question": row["question"], "answer": row["answer"]} for row in rows[args.questions :][::-1]]
    fitted = fit(model, traces, args.out / "fit", "writer")
    weighted = corpus.write_weights(ss.load_corpus_styles(fitted.folder, model), traces, args.out / "weights")
    say("\n".join(weighted.summary["findings"]))
    arms = []
    for arm in args.arms:
        settings = corpus.TrainSettings(arm, epochs=args.epochs)
        tuned = corpus.finetune(model, weighted.folder, args.out / arm, settings)
        say("\n".join(tuned.summary["findings"]))
        arms.append(ss.load_model(tuned.folder))
    finish(corpus.evaluate(arms, unseen, args.out / "eval", args.samples, args.eval_questions, max_new_tokens=256))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(required=True)
    first = parts.add_parser("recover", help="do the styles recover a hidden label?")
    first.add_argument("file", type=Path)
    first.add_argument("label", help="the hidden column")
    first.add_argument("--ablate", nargs="*", choices=list(ABLATIONS), help="all of them, if none is named")
    second = parts.add_parser("gsm8k", help="the whole chain, from fit to Pass@k")
    second.add_argument("folder", type=Path)
    second.add_argument("--questions", type=int, default=400, help="the first ones, to fit and fine-tune on")
    second.add_argument("--eval-questions", type=int, default=60, help="the last ones, to evaluate on")
    second.add_argument("--samples", type=int)
    second.add_argument("--epochs", type=float, default=1.0)
    second.add_argument("--arms", nargs="+", choices=list(ARMS), default=list(ARMS))
    for part, run in ((first, recover), (second, gsm8k)):
        part.add_argument("--model", default=DEMO_MODEL)
        part.add_argument("--out", type=Path, required=True)
        part.set_defaults(run=run)
    args = parser.parse_args()
    args.run(ss.load_model(args.model), args)


if __name__ == "__main__":
    main()
