"""Folders as publishers and fine-tuning leave them: both backends load the same model, or refuse alike."""

import json
import shutil

import numpy as np
import peft
import pytest
import safetensors.torch
import torch
from huggingface_hub import errors
from huggingface_hub.utils import httpx
from published import edit_json, read_weights, write_weights
from tiny import CHATML, load_plain, save_tiny

import stylescope as ss
from stylescope.corpus.training import load_language_model
from stylescope.engine import hub
from stylescope.store import RunFolder

SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "model")


def logits_of(folder, backend):
    return ss.capture(ss.load_model(folder, backend, "float32"), "Name a fruit.").logits[0]


def assert_gives(folder, backend, network):
    ids = ss.load_model(folder, backend).chat.prompts(["Name a fruit."])
    np.testing.assert_allclose(logits_of(folder, backend), network(torch.tensor(ids)).logits[0, -1].detach(), atol=1e-4)


def revision_of(folder):
    return ss.load_model(folder).identity["revision"]


def save_peft(base, folder, **settings):
    torch.manual_seed(1)
    settings = {"r": 4, "lora_alpha": 6, "target_modules": "all-linear", "init_lora_weights": False} | settings
    tuned = peft.get_peft_model(load_plain(base), peft.LoraConfig(**settings))
    tuned.save_pretrained(folder)
    return tuned.eval()


def test_stop_tokens_come_from_wherever_they_are_listed(tmp_path):
    folder = save_tiny(tmp_path, "qwen3_5", eos_token_id=[7, 8])
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": 9}))
    assert ss.load_model(folder).chat.stop_tokens == {0, 2, 7, 8, 9}
    (folder / "generation_config.json").unlink()
    assert ss.load_model(folder).chat.stop_tokens == {0, 2, 7, 8}


@pytest.mark.parametrize(
    "settings", [{}, {"use_rslora": True, "rank_pattern": {"v_proj": 2}, "alpha_pattern": {"q_proj": 20}}]
)
def test_a_peft_adapter_is_the_tuned_model(folder, tmp_path, backend, settings):
    tuned = save_peft(folder, tmp_path / "adapter", **settings)
    assert_gives(tmp_path / "adapter", backend, tuned)
    assert np.abs(logits_of(tmp_path / "adapter", backend) - logits_of(folder, backend)).max() > 0.1
    assert_gives(tmp_path / "adapter", backend, load_language_model(ss.load_model(tmp_path / "adapter"), "float32"))


def test_an_adapter_skips_the_vision_tower_and_counts_in_the_revision(tmp_path, backend):
    base = save_tiny(tmp_path / "base", "gemma3")
    assert_gives(tmp_path / "adapter", backend, save_peft(base, tmp_path / "adapter", target_modules=["q_proj"]))
    revisions = {revision_of(base), revision_of(tmp_path / "adapter")}
    edit_json(tmp_path / "adapter" / "adapter_config.json", lora_alpha=7)
    assert len(revisions | {revision_of(tmp_path / "adapter")}) == 3


@pytest.mark.parametrize("bits", [None, 4])
def test_an_mlx_lm_adapter_is_the_tuned_model(tmp_path, backend, bits):
    pytest.importorskip("stylescope.engine.mlx")
    import mlx.core as mx
    import mlx_lm
    from mlx.utils import tree_flatten
    from mlx_lm.tuner.utils import linear_to_lora_layers

    source = save_tiny(tmp_path / "source", rope_parameters={"rope_type": "default", "rope_theta": 10000.0})
    mlx_lm.convert(str(source), str(tmp_path / "mlx_model"), quantize=bool(bits), q_bits=bits, dtype="float32")
    network, _ = mlx_lm.load(str(tmp_path / "mlx_model"))
    lora = {"rank": 2, "scale": 20.0, "dropout": 0.0}
    linear_to_lora_layers(network.freeze(), 2, lora)
    mx.random.seed(0)
    trained = {name: 0.05 * mx.random.normal(a.shape) for name, a in tree_flatten(network.trainable_parameters())}
    (adapter := tmp_path / "adapters").mkdir()
    mx.save_safetensors(str(adapter / "adapters.safetensors"), trained)
    config = {"model": "mlx_model", "fine_tune_type": "lora", "num_layers": 2, "lora_parameters": lora}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    if bits and backend == "torch":
        with pytest.raises(ss.StylescopeError, match="quantised.*--backend mlx"):
            ss.load_model(adapter, backend)
        return
    tuned, _ = mlx_lm.load(str(tmp_path / "mlx_model"), adapter_path=str(adapter))
    expected = tuned(mx.array(ss.load_model(adapter, backend).chat.prompts(["Name a fruit."])))[0, -1]
    np.testing.assert_allclose(logits_of(adapter, backend), np.array(expected), atol=1e-4)


@pytest.mark.parametrize(
    "settings", [{"use_dora": True}, {"modules_to_save": ["norm"]}, {"init_lora_weights": "olora"}]
)
def test_an_adapter_that_does_more_than_lora_is_refused(folder, tmp_path, settings):
    save_peft(folder, tmp_path / "adapter", **settings)
    with pytest.raises(ss.StylescopeError, match="more than plain LoRA.*merge_and_unload"):
        ss.load_model(tmp_path / "adapter")


def test_an_adapter_beside_full_weights_is_refused_but_its_config_alone_is_a_leftover(folder, tiny_folder, backend):
    save_peft(tiny_folder, folder)
    with pytest.raises(ss.StylescopeError, match="both full weights and an adapter"):
        ss.load_model(folder, backend)
    (folder / "adapter_model.safetensors").unlink()
    assert_gives(folder, backend, load_plain(tiny_folder))


def test_stale_shards_and_a_stale_index_are_not_read(folder, tiny_folder, backend):
    weights, plain = read_weights(folder), load_plain(tiny_folder)
    stale = {name: weight + 1 for name, weight in weights.items()}
    write_weights(folder, weights, SHARDS)
    revision = revision_of(folder)
    safetensors.torch.save_file(stale, folder / "model-00003-of-00003.safetensors")
    assert_gives(folder, backend, plain)
    assert revision_of(folder) == revision

    write_weights(folder, stale)
    with pytest.raises(ss.StylescopeError, match="two sets of weights"):
        ss.load_model(folder, backend)
    for shard in folder.glob("model-*"):
        shard.unlink()
    write_weights(folder, weights)
    assert_gives(folder, backend, plain)


def test_a_missing_shard_is_named_as_that(folder, backend):
    write_weights(folder, read_weights(folder), SHARDS)
    (folder / SHARDS[0]).unlink()
    with pytest.raises(ss.StylescopeError, match="not one whole set"):
        ss.load_model(folder, backend)


@pytest.mark.parametrize(("family", "change"), [("gemma2", 0), ("llama", 0), ("llama", 0.5)])
def test_a_saved_head_and_other_extra_tensors_mean_what_they_do_to_transformers(tmp_path, backend, family, change):
    weights = read_weights(save_tiny(tmp_path, family))
    extra = {"lm_head.weight": weights["model.embed_tokens.weight"] + change * torch.rand(64).bfloat16()}
    extra |= {"v_head.weight": torch.ones(1, 64), "model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(8)}
    write_weights(tmp_path, weights | extra)
    assert_gives(tmp_path, backend, load_plain(tmp_path))


def test_a_head_that_mlx_lm_would_ignore_is_refused(tmp_path):
    pytest.importorskip("stylescope.engine.mlx")
    weights = read_weights(save_tiny(tmp_path, "gemma2"))
    write_weights(tmp_path, weights | {"lm_head.weight": weights["model.embed_tokens.weight"] + 1})
    with pytest.raises(ss.StylescopeError, match="head is not its embedding"):
        logits_of(tmp_path, "mlx")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("model.layers.3.mlp.up_proj.weight"), "the weights lack model.layers.3"),
        (lambda weights: weights.update({"model.layers.1.mlp.up_proj.bias": torch.ones(128)}), "no place for"),
        (lambda weights: weights["model.layers.1.mlp.up_proj.weight"].fill_(torch.nan), "not finite"),
        (lambda weights: weights.update({"model.norm.weight": torch.ones(3)}), "model.norm.weight"),
    ],
)
def test_weights_that_are_not_the_model_are_refused(folder, backend, change, message):
    change(weights := read_weights(folder))
    write_weights(folder, weights)
    with pytest.raises(ss.StylescopeError, match=message):
        logits_of(folder, backend)


def test_a_template_may_be_in_the_processors_file_alone(folder, tiny_model):
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(ss.StylescopeError, match="no chat template; use its instruct"):
        ss.load_model(folder)
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": CHATML}))
    assert ss.load_model(folder).identity["template"] == tiny_model.identity["template"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "has no tokenizer; copy"),
        (lambda folder: (folder / "tokenizer.json").write_text('{"version": "1'), "tokenizer .* cannot be read; copy"),
        (lambda folder: edit_json(folder / "config.json", vocab_size=200), "tokens that its weights lack; copy"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json .* cannot be read"),
        (lambda folder: edit_json(folder / "config.json", is_encoder_decoder=True), "not a decoder"),
        (lambda folder: edit_json(folder / "config.json", model_type="novel"), "could not be loaded"),
        (
            lambda folder: edit_json(folder / "config.json", quantization_config={"quant_method": "bitsandbytes"}),
            "bitsandbytes, which neither backend reads; use the original",
        ),
    ],
)
def test_a_folder_that_cannot_run_gets_one_line(folder, backend, damage, message):
    damage(folder)
    with pytest.raises(ss.StylescopeError, match=message) as refusal:
        logits_of(folder, backend)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(("gigabytes", "fits"), [(5.2, False), (3.1, True)])
def test_a_model_is_sized_from_its_files_before_they_are_fetched(folder, monkeypatch, capsys, gigabytes, fits):
    weights = shutil.move(folder / "model.safetensors", folder.parent)

    def download(name, allow_patterns, **options):
        if "model*.safetensors" in allow_patterns:
            shutil.move(weights, folder)
        return folder

    monkeypatch.setattr(hub, "snapshot_download", download)
    monkeypatch.setattr(hub, "_listing", lambda name: {"model.safetensors": int(gigabytes * 1e9)})
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 5.7e9}))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    if fits:
        ss.load_model("some/model", "torch", "bfloat16")
        assert "Downloading some/model (3.1 GB)" in capsys.readouterr().err
    else:
        with pytest.raises(ss.StylescopeError, match="needs about 6.2 GB .* offers 5.7 GB"):
            ss.load_model("some/model", "torch", "bfloat16")
    assert (folder / "model.safetensors").exists() == fits


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        (errors.GatedRepoError, "accept its licence"),
        (errors.RepositoryNotFoundError, "check the spelling"),
        (errors.LocalEntryNotFoundError, "check the name and the network"),
        (httpx.RemoteProtocolError, "run it again"),
        (httpx.ProxyError, "run it again"),
    ],
)
def test_a_model_that_cannot_be_fetched_gets_a_cure(monkeypatch, error, cure):
    def fail(*args, **options):
        raise error.__new__(error)

    monkeypatch.setattr(hub, "snapshot_download", fail)
    with pytest.raises(ss.StylescopeError, match=f"^some/model .*{cure}"):
        ss.load_model("some/model")


def test_a_models_own_code_does_not_run(folder, backend, tmp_path):
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    edit_json(folder / "config.json", model_file="own.py", auto_map=own)
    edit_json(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": [None, "own.Tokenizer"]})
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if backend == "mlx":
        with pytest.raises(ss.StylescopeError, match="custom module"):
            logits_of(folder, backend)
    else:
        assert np.isfinite(logits_of(folder, backend)).all()
    assert not (tmp_path / "ran").exists()


def test_retrained_weights_are_another_revision(tiny_model, tmp_path):
    same, other = (revision_of(save_tiny(tmp_path / str(seed), seed=seed)) for seed in (0, 1))
    assert same == tiny_model.identity["revision"] != other


def test_a_new_hub_commit_with_the_same_weights_resumes_the_run(tiny_folder, tmp_path, monkeypatch):
    for commit in ("first", "second"):
        snapshot = shutil.copytree(tiny_folder, tmp_path / commit)
        monkeypatch.setattr(hub, "snapshot_download", lambda *args, snapshot=snapshot, **options: snapshot)
        with RunFolder.start(tmp_path / "run", "test", ss.load_model("some/model").identity) as run:
            assert run.settings["commit"] == commit
