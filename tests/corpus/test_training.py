import os
import socket
import subprocess
import sys

import corpus_chain
import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import stylescope as ss
from stylescope.corpus import training


class Line(training.Objective):
    def __init__(self, stop_at=None):
        super().__init__()
        self.weight, self.stop_at, self.seen = torch.nn.Parameter(torch.zeros(3)), stop_at, []

    def forward(self, step, part, parts):
        if step == self.stop_at:
            raise KeyboardInterrupt
        self.seen.append(step)
        return {"loss": (self.weight - torch.tensor([1.0, step % 3, -1.0])).square().mean() / parts}


@given(st.integers(1, 9), st.integers(1, 20))
def test_every_item_comes_once_an_epoch(size, total):
    items = np.concatenate([training.batch_at(step, size, total, seed=0) for step in range(total)])
    assert (np.sort(items.reshape(size, total)) == np.arange(total)).all()


@pytest.mark.parametrize("stop_at", [1, 7])
def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr(training, "_WORK_PER_SAVE", 0)
    whole, resumed = Line(), Line()
    history = training.optimise(whole, tmp_path / "whole", 10, 0.1)
    with pytest.raises(KeyboardInterrupt):
        training.optimise(Line(stop_at), tmp_path / "cut", 10, 0.1)
    assert training.optimise(resumed, tmp_path / "cut", 10, 0.1) == history
    assert resumed.seen == list(range(stop_at, 10))
    assert torch.equal(resumed.weight, whole.weight)
    assert [path.suffix for path in (tmp_path / "cut").iterdir()] == [".safetensors"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_two_processes_killed_and_resumed_equal_one(tiny_folder, tmp_path):
    def launch(kill_at):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        torchrun = [
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            f"--master-port={port}",
        ]
        command = [sys.executable, *torchrun, corpus_chain.__file__, tiny_folder, tmp_path / "two", str(kill_at)]
        return subprocess.run(command, capture_output=True, text=True, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})

    killed = launch(3)
    assert killed.returncode and list((tmp_path / "two/tuned/parts/checkpoint").glob("*.safetensors")), killed.stderr
    resumed = launch(-1)
    assert not resumed.returncode, resumed.stderr
    corpus_chain.chain(tiny_folder, tmp_path / "one")

    original = safetensors.torch.load_file(tiny_folder / "model.safetensors")
    for file in ("fit/encoder/model.safetensors", "tuned/model.safetensors"):
        one, two = (safetensors.torch.load_file(tmp_path / run / file) for run in ("one", "two"))
        change, gap = (sum((one[name] - other[name]).abs().sum() for name in one) for other in (original, two))
        assert gap < 0.01 * change
    for stage in ("fit", "tuned"):
        one, two = (ss.load_result(tmp_path / run / stage).tables["losses"] for run in ("one", "two"))
        assert [row["loss"] for row in two] == pytest.approx([row["loss"] for row in one], rel=1e-4)
    for file in ("data/weighted.jsonl", "eval/samples.jsonl"):
        assert (tmp_path / "one" / file).read_text() == (tmp_path / "two" / file).read_text()
