import errno
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope.errors import StylescopeError
from stylescope.store import RunFolder

KEYS = [str(number) for number in range(10)]


def fill(folder, keys=KEYS, settings=None, fail_at=None, error=KeyboardInterrupt):
    batches = []

    def compute(batch):
        if fail_at in batch:
            raise error
        batches.append(batch)
        return [{"key": key} for key in batch], {"values": np.float32([[[int(key), 70_000.5]] * 2 for key in batch])}

    with RunFolder.start(folder, "test", settings or {"model": "a"}) as run:
        run.fill("cells", keys, compute, 4)
    return batches


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    fill(folder)
    return folder


@given(st.lists(st.sampled_from(KEYS), min_size=1))
def test_rows_come_back_in_the_order_asked(finished, keys):
    rows = RunFolder.open(finished, "test").rows("cells")
    assert rows.records(keys) == [{"key": key} for key in keys]
    assert rows.array("values", keys, 1).tolist() == [[int(key), 70_000.5] for key in keys]


def test_only_new_rows_are_computed(tmp_path):
    fill(tmp_path)
    assert fill(tmp_path, ["11", *KEYS, "11"]) == [["11"]]


def test_an_interrupted_run_resumes_to_the_same_bytes(tmp_path, finished):
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, fail_at="5")
    assert fill(tmp_path) == [KEYS[4:8], KEYS[8:]]
    assert contents(tmp_path) == contents(finished)


def test_a_full_disk_leaves_no_half_part(tmp_path, finished, monkeypatch):
    def half(path, data):
        with path.open("wb") as file:
            file.write(data[:20])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(OSError, match="No space"):
        full.setattr(Path, "write_bytes", half)
        fill(tmp_path)
    assert not list((tmp_path / "parts").rglob("*.safetensors"))
    fill(tmp_path)
    assert contents(tmp_path) == contents(finished)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-200] + b"\x7f" + data[-199:]])
def test_a_damaged_part_is_found_and_recomputed(tmp_path, finished, damage):
    fill(tmp_path)
    part = min((tmp_path / "parts" / "cells").iterdir())
    part.write_bytes(damage(part.read_bytes()))
    with pytest.raises(StylescopeError, match="unfinished or damaged"):
        RunFolder.open(tmp_path).rows("cells").records(KEYS)
    assert len(fill(tmp_path)) == 1
    assert contents(tmp_path) == contents(finished)


def test_other_settings_are_refused_and_nothing_changes(finished):
    before = contents(finished)
    with pytest.raises(StylescopeError, match="was run with model 'a', not 'b'"):
        fill(finished, settings={"model": "b"})
    with pytest.raises(StylescopeError, match="holds a run of test, not axes"), RunFolder.start(finished, "axes", {}):
        pass
    assert contents(finished) == before


def test_a_run_is_tied_to_weights_and_not_to_where_they_are(tmp_path):
    def settings(place, revision="1"):
        model = {"model": place, "commit": place, "revision": "1"}
        return model | {"encoder": model | {"revision": revision}, "judge": place, "judge_revision": "1"}

    fill(tmp_path, settings=settings("here"))
    assert fill(tmp_path, settings=settings("there")) == []
    assert RunFolder.open(tmp_path).settings == settings("there")
    with pytest.raises(StylescopeError, match="other weights than there has.*its encoder"):
        fill(tmp_path, settings=settings("there", revision="2"))


def test_rows_saved_again_in_other_parts_are_found_beside_the_damaged_one(tmp_path):
    fill(tmp_path)
    for part in (tmp_path / "parts" / "cells").iterdir():
        part.write_bytes(part.read_bytes().replace(np.float32(70_000.5).tobytes(), bytes(4)))
    fill(tmp_path, KEYS[::-1])
    assert set(RunFolder.open(tmp_path).rows("cells").array("values", KEYS)[..., 1].flat) == {70_000.5}


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_a_folder_that_is_not_a_run_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(StylescopeError, match="not a stylescope run"):
            fill(target)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_second_launch_is_refused(tmp_path):
    with RunFolder.start(tmp_path, "test", {"model": "a"}), pytest.raises(StylescopeError, match="in use"):
        fill(tmp_path)


def test_a_run_from_a_newer_release_is_refused(tmp_path):
    fill(tmp_path)
    manifest = json.loads((tmp_path / "run.json").read_text())
    assert manifest["versions"]["numpy"] == np.__version__
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"stylescope_format": 99}))
    with pytest.raises(StylescopeError, match="newer stylescope"):
        RunFolder.open(tmp_path)
