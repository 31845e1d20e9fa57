"""The manual's `bash` and `python` examples run as written, page by page, with a tiny model behind every hub name."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stylescope.engine import hub
from stylescope.engine.model import Model
from stylescope.inputs import banks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^stylescope (.*)\n", re.MULTILINE)


@pytest.fixture
def small_world(tiny_folder, tmp_path, monkeypatch):
    data = shutil.copytree(banks.DATA, tmp_path / "data")
    tasks = [f"Count to {number}.,{('open_qa', 'rewrite')[number % 2]}" for number in range(8)]
    (data / "tasks.csv").write_text("\n".join(["text,category", *tasks]))
    monkeypatch.setattr(banks, "DATA", data)
    monkeypatch.setattr(hub, "snapshot_download", lambda name, **options: str(tiny_folder))
    generate = Model.generate

    def briefly(model, requests, max_new_tokens, *args, **options):
        return generate(model, requests, min(max_new_tokens, 12), *args, **options)

    monkeypatch.setattr(Model, "generate", briefly)
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, small_world, cli):
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        # Our commands run in this process, where the model is swapped; the lines between them go to the shell.
        for place, part in enumerate(COMMAND.split(code.replace("\\\n", ""))):
            if place % 2:
                result = cli(*shlex.split(part, comments=True))
                assert result.exit_code == 0, f"stylescope {part}\n{result.output}"
            elif part.strip():
                subprocess.run(["bash", "-ec", part], check=True)


def test_the_command_reference_is_current_and_every_command_has_an_example():
    reference = runpy.run_path(ROOT / "docs" / "write_commands.py")["reference"]()
    assert (ROOT / "docs" / "commands.md").read_text() == reference, "run: make docs"
    assert all("Example" in section for section in reference.split("\n## ")[1:])


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())]
    assert links and not [(page.name, link) for page, link in links if not (page.parent / link).exists()]


def test_help_imports_nothing_heavy():
    script = "import sys; from stylescope.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "torch", "mlx", "transformers", "matplotlib"} & set(loaded)
