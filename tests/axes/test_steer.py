"""Saved vectors, as `steer` applies them and as `export` writes them."""

import shutil

import gguf
import numpy as np
import pytest
import safetensors
from full_disk import room_for

import stylescope as ss
from stylescope import store
from stylescope.sliders import vectors
from stylescope.sliders.vectors import read_vector


@pytest.fixture(scope="module")
def sweep_folder(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    ss.sweep(tiny_model, [{"id": "brief", "text": "Be brief."}], [f"Task {n}." for n in range(4)], folder, 0)
    return folder


@pytest.fixture(autouse=True)
def short_calibration(monkeypatch):
    monkeypatch.setattr(vectors, "_CALIBRATION_TOKENS", 4)


def test_strength_is_a_share_of_that_sides_limit(axes_run):
    axis = axes_run.summary["prompts"][1]["axes"][1]
    vector = read_vector(axes_run.folder, axis=2, of_prompt=2)
    np.testing.assert_allclose(vector.push(0.6), 0.6 * axis["limits"][1] * np.array(axis["direction"]), rtol=1e-5)
    np.testing.assert_allclose(vector.push(-2), -2 * axis["limits"][0] * np.array(axis["direction"]), rtol=1e-5)


def test_the_command_steers_any_prompt_with_the_runs_own_model(cli, axes_run):
    def reply(axis, strength):
        args = ["--axis", axis, "--strength", strength, "--max-new-tokens", 12, "--dtype", "float32"]
        result = cli("steer", axes_run.folder, *args, "A new prompt.")
        assert result.exit_code == 0
        return result.stdout

    assert reply(1, 0) == reply(2, 0)
    assert len({reply(1, -1), reply(1, 0), reply(1, 1)}) == 3


def test_a_wording_steers_by_its_effect_and_is_calibrated_once(tiny_model, sweep_folder, monkeypatch):
    vector = read_vector(sweep_folder, style="brief").fitted_to(tiny_model)
    effect, _ = vectors.style_effect(vector.run, "brief", vector.block)
    np.testing.assert_allclose(vector.push(1), effect * vector.limits[1] / np.linalg.norm(effect), rtol=1e-4)
    monkeypatch.setattr(vectors, "fluent_limits", None)
    replies = {ss.steer(tiny_model, sweep_folder, "Hi.", style="brief", strength=s, max_new_tokens=12) for s in (0, 1)}
    assert len(replies) == 2


def test_a_vector_from_another_model_is_refused(cli, axes_run, sweep_folder, other_folder):
    for choice in ([axes_run.folder, "--axis", 1], [sweep_folder, "--style", "brief"]):
        result = cli("steer", *choice, "--model", other_folder, "Hi.")
        assert result.exit_code == 1 and "from another model" in result.output


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "either --axis"),
        (["--axis", 1, "--style", "brief"], "either --axis"),
        (["--axis", 0], "no axis 0; choose one from 1 to 2"),
        (["--axis", 1, "--of-prompt", 3], "no prompt 3"),
        (["--axis", 1, "--strength", "inf"], "the strength is inf"),
        (["--style", "brief"], "a run of axes"),
    ],
)
def test_a_vector_that_is_not_there_is_refused(cli, axes_run, args, cause):
    result = cli("steer", axes_run.folder, *args, "Hi.")
    assert result.exit_code == 1 and cause in result.output


def test_gguf_follows_the_control_vector_convention(cli, axes_run, tmp_path):
    assert cli("export", axes_run.folder, "--axis", 1, "--strength", -0.5, "--out", tmp_path / "v.gguf").exit_code == 0
    reader = gguf.GGUFReader(tmp_path / "v.gguf")
    fields = ("general.architecture", "controlvector.model_hint", "controlvector.layer_count")
    assert [reader.fields[name].contents() for name in fields] == ["controlvector", "llama", 1]
    (tensor,) = reader.tensors
    assert (tensor.name, tensor.tensor_type) == ("direction.2", gguf.GGMLQuantizationType.F32)
    np.testing.assert_array_equal(tensor.data, read_vector(axes_run.folder, axis=1).push(-0.5), strict=True)


def test_safetensors_holds_the_push_and_where_it_belongs(cli, sweep_folder, tiny_model, tmp_path):
    assert cli("export", sweep_folder, "--style", "brief", "--out", tmp_path / "v.safetensors").exit_code == 0
    with safetensors.safe_open(tmp_path / "v.safetensors", "numpy") as file:
        push = read_vector(sweep_folder, style="brief").fitted_to(tiny_model).push(0.6)
        np.testing.assert_array_equal(file.get_tensor("direction.2"), push)
        assert file.metadata()["stylescope.revision"] == tiny_model.identity["revision"]


def test_export_refuses_what_cannot_load_and_replaces_only_its_own_files(cli, axes_run, sweep_folder, tmp_path):
    (tmp_path / "model.gguf").write_bytes(b"GGUF weights")
    for args, cause in (
        ([axes_run.folder, "--axis", 1, "--out", tmp_path / "v.pt"], "end the name in .gguf"),
        ([axes_run.folder, "--axis", 1, "--out", tmp_path / "model.gguf"], "not a steering vector"),
        ([sweep_folder, "--style", "brief", "--block", 0, "--out", tmp_path / "v.gguf"], "cannot steer block 0"),
    ):
        assert cause in cli("export", *args).output
    assert (tmp_path / "model.gguf").read_bytes() == b"GGUF weights"
    for name in ("v.gguf", "v.safetensors") * 2:
        assert cli("export", axes_run.folder, "--axis", 1, "--out", tmp_path / name).exit_code == 0


@pytest.mark.parametrize("name", ["v.gguf", "v.safetensors"])
def test_an_export_to_a_full_disk_fails_and_the_old_file_stays(cli, axes_run, tmp_path, name):
    cli("export", axes_run.folder, "--axis", 1, "--out", out := tmp_path / name)
    good = out.read_bytes()
    for room in (20, len(good) - 128, len(good) - 33):
        with room_for(room):
            result = cli("export", axes_run.folder, "--axis", 2, "--out", out)
        assert result.exit_code == 1 and name in result.output and result.output.count("\n") == 1
        assert out.read_bytes() == good and list(tmp_path.iterdir()) == [out]


def test_steering_by_a_wording_checks_only_its_own_parts_and_each_once(cli, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(tiny_model, "batch_size", lambda tokens: 2)  # a part for each style
    styles = [
        {"id": name, "text": f"Be {name}.", "cluster": "placebo" if name == "so" else name}
        for name in ("so", "shy", "odd")
    ]
    ss.sweep(tiny_model, styles, ["One.", "Two."], tmp_path, 0)
    checked, checksum = [], store.checksum
    monkeypatch.setattr(store, "checksum", lambda path: checked.append(path) or checksum(path))
    assert cli("steer", tmp_path, "--style", "shy", "--max-new-tokens", 1, "Hi.").exit_code == 0
    assert len(checked) == len(set(checked)) == 2 and len(list((tmp_path / "parts" / "cells").iterdir())) == 4


def test_a_run_follows_its_model_to_another_folder(cli, tiny_folder, tmp_path):
    def sweep(folder):
        return ss.sweep(ss.load_model(folder, "torch", "float32"), ["Be shy."], ["One."], tmp_path / "run", 0)

    before = sweep(old := shutil.copytree(tiny_folder, tmp_path / "old"))
    new = old.rename(tmp_path / "new")
    steer = "steer", tmp_path / "run", "--style", "be_shy", "--max-new-tokens", 1, "Hi."
    assert "say where it is with --model" in cli(*steer).output
    assert sweep(new).tables == before.tables
    assert cli(*steer).exit_code == 0


def test_an_axis_becomes_a_slider_whose_blocks_add_up_to_it(cli, axes_run, tmp_path):
    assert cli("slider", "--run", axes_run.folder, "--axis", 1, "--out", tmp_path / "s.safetensors").exit_code == 0
    slider, axis = ss.load_slider(tmp_path / "s.safetensors"), read_vector(axes_run.folder, axis=1)
    total = slider.vectors[: axis.block + 1].sum(0)
    assert axis.name in slider.source and total @ axis.direction > 0.5 * np.linalg.norm(total)
    assert (
        "no axis 3" in cli("slider", "--run", axes_run.folder, "--axis", 3, "--out", tmp_path / "s.safetensors").output
    )
