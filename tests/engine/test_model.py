import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import errors
from tiny import save_tiny

import stylescope as ss
from stylescope.engine import load
from stylescope.engine.requests import Request
from stylescope.store import RunFolder

TEXTS = [f"Keep it short and simple.\n\nTell me about {'many ' * n}things." for n in range(6)]


@pytest.fixture(params=["torch", "mlx"])
def backend(request):
    pytest.importorskip(f"stylescope.engine.{request.param}")
    return request.param


@pytest.fixture
def edited(tiny_folder, tmp_path):
    def edit(file="config.json", **changes):
        folder = shutil.copytree(tiny_folder, tmp_path / "model", dirs_exist_ok=True)
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))
        return folder

    return edit


def replies_of(model, new_tokens=4):
    return model.generate([Request(prompt) for prompt in model.chat.prompts(TEXTS)], new_tokens, block=-2, capture=True)


def assert_same(found, expected):
    assert [reply.token_ids for reply in found] == [reply.token_ids for reply in expected]
    for field in ("residuals", "pooled"):
        np.testing.assert_allclose(*([getattr(r, field) for r in side] for side in (found, expected)), atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "is a gpt2 model, which stylescope cannot tap"),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 500.0}}, "dynamic rotary"),
        ({"intermediate_size": 10**10}, "needs about .* GB .* smaller model"),
    ],
)
def test_a_model_that_cannot_run_is_refused_by_name(edited, backend, changes, message):
    with pytest.raises(ss.StylescopeError, match=f"model.*{message}"):
        ss.load_model(edited(**changes), backend)


def test_a_model_with_no_chat_template_is_refused(edited):
    folder = edited()
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(ss.StylescopeError, match="no chat template; use its instruct"):
        ss.load_model(folder)


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        (errors.GatedRepoError, "accept its licence"),
        (errors.RepositoryNotFoundError, "check the spelling"),
        (errors.LocalEntryNotFoundError, "check the name and the network"),
    ],
)
def test_a_model_that_cannot_be_fetched_gets_a_cure(monkeypatch, error, cure):
    def fail(*args, **options):
        raise error.__new__(error)

    monkeypatch.setattr(load, "snapshot_download", fail)
    with pytest.raises(ss.StylescopeError, match=f"^some/model .*{cure}"):
        ss.load_model("some/model")


def test_a_missing_backend_says_how_to_install_it(tiny_folder, monkeypatch):
    monkeypatch.setattr("stylescope.errors.find_spec", lambda name: None)
    with pytest.raises(ss.StylescopeError, match=r'pip install ".\[mlx\]"'):
        ss.load_model(tiny_folder, "mlx")


def test_missing_weights_are_never_made_up(edited, backend):
    path = edited() / "model.safetensors"
    weights = {
        name: weight.clone() for name, weight in safetensors.torch.load_file(path).items() if "3.mlp" not in name
    }
    safetensors.torch.save_file(weights, path)
    with pytest.raises(ss.StylescopeError, match="could not be loaded"):
        replies_of(ss.load_model(path.parent, backend))


def test_a_models_own_code_does_not_run(edited, backend, tmp_path):
    folder = edited(model_file="own.py", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})
    tokenizer = json.loads((folder / "tokenizer_config.json").read_text())
    tokenizer["auto_map"] = {"AutoTokenizer": [None, "own.Tokenizer"]}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if backend == "mlx":
        with pytest.raises(ss.StylescopeError, match="custom module"):
            replies_of(ss.load_model(folder, backend))
    else:
        assert len(replies_of(ss.load_model(folder, backend))) == len(TEXTS)
    assert not (tmp_path / "ran").exists()


def test_retrained_weights_are_another_revision(tiny_model, tmp_path):
    same, other = (ss.load_model(save_tiny(tmp_path / str(seed), seed=seed)).identity["revision"] for seed in (0, 1))
    assert same == tiny_model.identity["revision"] != other


def test_a_new_hub_commit_with_the_same_weights_resumes_the_run(tiny_folder, tmp_path, monkeypatch):
    for commit in ("first", "second"):
        snapshot = shutil.copytree(tiny_folder, tmp_path / commit)
        monkeypatch.setattr(load, "snapshot_download", lambda *args, snapshot=snapshot, **options: snapshot)
        with RunFolder.start(tmp_path / "run", "test", ss.load_model("some/model").identity) as run:
            assert run.settings["commit"] == "first"


def test_mistakes_are_refused_before_the_weights_load(tiny_folder):
    model = ss.load_model(tiny_folder)
    with pytest.raises(ss.StylescopeError, match=r'"wordy wordy.*past the context .*\(2,048\)'):
        model.generate([Request(model.chat.prompts(["wordy " * 330])[0])], 128)
    with pytest.raises(ss.StylescopeError, match="no block 4; choose one from 0 to 3"):
        model.generate([Request([5])], 1, block=4)
    with pytest.raises(ss.StylescopeError, match="vector of 64 values"):
        model.generate([Request([5], push=np.ones(3))], 1, block=1)
    assert not model._loaded


def test_a_residual_of_70000_survives_bfloat16(tiny_folder, backend):
    model = ss.load_model(tiny_folder, backend, "bfloat16")
    [reply] = model.generate([Request([5, 6], push=np.full(64, 70_000.0))], 2, block=1, capture=True)
    assert reply.residuals[1:] == pytest.approx(70_000, abs=50)


def test_running_out_of_memory_halves_the_batch_and_carries_on(tiny_folder, tiny_model, backend, monkeypatch):
    model = ss.load_model(tiny_folder, backend, "float32")
    block = model.backend.block
    error = torch.OutOfMemoryError() if backend == "torch" else RuntimeError("[metal::malloc] Resource limit exceeded")
    limit = SimpleNamespace(rows=2)

    def cramped(index, x, *rest):
        if len(x) > limit.rows and index == 2:
            raise error
        return block(index, x, *rest)

    monkeypatch.setattr(model.backend, "block", cramped)
    assert_same(replies_of(model), replies_of(tiny_model))
    limit.rows = 0
    with pytest.raises(ss.StylescopeError, match="out of memory on a single text"):
        replies_of(model)


def test_finished_rows_leave_the_batch(tiny_model, monkeypatch):
    first = [reply.token_ids[0] for reply in replies_of(tiny_model, 1)]
    monkeypatch.setattr(tiny_model.chat, "stop_tokens", {first[0]})
    rows, head = [], tiny_model.backend.head
    monkeypatch.setattr(tiny_model.backend, "head", lambda x, dtype: rows.append(len(x)) or head(x, dtype))
    replies = replies_of(tiny_model, 20)
    assert replies[0].token_ids == [] and replies[0].pooled is None
    # A row is seen to have stopped one step late.
    assert sum(rows) == sum(min(len(reply.token_ids) + 2, 20) for reply in replies)


def test_released_weights_come_back(tiny_folder, backend):
    model = ss.load_model(tiny_folder, backend, "float32")
    before = replies_of(model)
    model.release()
    assert_same(replies_of(model), before)


def test_a_whole_sweep_on_mlx_needs_no_torch(tiny_folder, tmp_path):
    pytest.importorskip("stylescope.engine.mlx")
    (tmp_path / "styles.txt").write_text("Be brief.")
    packages = tmp_path / "packages"  # all that are installed, less PyTorch and what the extras bring
    packages.mkdir()
    for package in Path(np.__file__).parents[1].iterdir():
        if not package.name.startswith(("torch", "functorch", "accelerate", "peft", "sentence_transformers")):
            (packages / package.name).symlink_to(package)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(ss.__file__).parents[1]), str(packages)])}
    options = f"sweep --backend mlx --styles styles.txt --limit 6 --max-new-tokens 2 --out run --model {tiny_folder}"
    command = [sys.executable, "-S", "-m", "stylescope", *options.split()]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "run" / "report.html").exists()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gemma3_text", "qwen3_5_text"])
def test_cuda_equals_the_cpu_for_capture_clouds_and_poles(tmp_path, architecture, monkeypatch):
    folder = save_tiny(tmp_path, architecture)
    cuda = ss.load_model(folder, "torch", "float32")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    cpu = ss.load_model(folder, "torch", "float32")
    assert (cuda.backend.device, cpu.backend.device) == ("cuda", "cpu")
    prompt = cpu.chat.prompts(TEXTS)[0]
    poles = [Request(prompt, push=np.linspace(-1, 1, 64) * strength) for strength in (-4, 0, 4)]
    assert_same(replies_of(cuda), replies_of(cpu))
    for requests, temperature in (([Request(prompt)] * 8, 0.9), (poles, 0)):
        assert_same(*(model.generate(requests, 8, temperature, 0.95, -2, capture=True) for model in (cuda, cpu)))
