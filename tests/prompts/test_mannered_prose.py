import hashlib
import importlib.util
import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import stylescope as ss
from stylescope.cli.options import ModelChoice

PUBLISHED = "\n".join(json.dumps({"prompt": "Simplify it.", "model_output": f"Task {n}"}) for n in range(5)).encode()


@pytest.fixture
def script(monkeypatch):
    spec = importlib.util.spec_from_file_location("script", Path(__file__).parents[2] / "experiments/mannered_prose.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setattr(module, "IFEVAL_SHA256", hashlib.sha256(PUBLISHED).hexdigest())
    monkeypatch.setattr(module, "urlopen", lambda url, timeout: io.BytesIO(PUBLISHED))
    return module


def test_the_study_runs_on_the_fetched_base_prompts(script, planted, tmp_path, monkeypatch):
    monkeypatch.setattr(ModelChoice, "load", lambda self: planted)
    monkeypatch.setattr(ss, "write_report", str, raising=False)
    options = ["--ifeval", "--replies", "2", "--category-limit", "24", "--out", str(tmp_path)]
    output = CliRunner().invoke(script.main, options, catch_exceptions=False).output
    assert "5 tasks, replies on 2" in output and "| summarization | 4 |" in output and "not run" not in output
    assert json.loads((tmp_path / "sweep/design.json").read_text())["tasks"][0]["text"] == "Task 0"


def test_a_download_with_another_checksum_is_refused_and_not_kept(script, tmp_path, monkeypatch):
    monkeypatch.setattr(script, "urlopen", lambda url, timeout: io.BytesIO(b"<html>Sign in</html>"))
    run = CliRunner().invoke(script.main, ["--ifeval", "--out", str(tmp_path)])
    assert run.exit_code == 1 and "checksum" in run.output and not list(tmp_path.iterdir())


def test_the_posts_figures_are_as_transcribed(script, shared_data):
    post = json.loads((shared_data / "post_results.json").read_text())
    columns = "rho_final_residual", "rho_logits_from_svg_coordinates", "median_flesch_from_svg_coordinates"
    assert {name: tuple(post[key][name] for key in columns) for name in post[columns[0]]} == script.POST_CLUSTERS
    by_layer = {tuple(pair.split("~")): tuple(row.values()) for pair, row in post["cluster_cosine_by_layer"].items()}
    assert by_layer == script.POST_COSINE_BY_LAYER
    assert {tuple(pair.split("~")): x for pair, x in post["final_prompt_cosines"].items()} == script.POST_COSINES
    assert [row["rho"] for row in post["plain_rho_by_task"].values()] == list(script.POST_PLAIN_RHO.values())
