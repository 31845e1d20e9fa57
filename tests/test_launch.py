"""Two processes, killed part-way and launched again, save what one uninterrupted process saves."""

import json
import os
import subprocess
import sys
import time

import psutil
import pytest

# Small batches, so that a small run has several parts to share out.
WORK = """
import sys, time
import stylescope as ss
from stylescope import launch, store
from stylescope.engine.model import Model

folder, out, stall = sys.argv[1:]
Model.batch_size = lambda self, max_new_tokens: 16
if stall == "stall" and launch.rank() == 1:
    store.Rows.add = lambda *args: time.sleep(600)
model = ss.load_model(folder, "torch", "float32")
ss.sweep(model, ["Be brief.", "Be kind."], [f"Count to {n}." for n in range(6)], f"{out}/sweep", max_new_tokens=4)
ss.find_axes(model, ["Say hi.", "Say bye."], out=f"{out}/axes", samples=8, max_new_tokens=8)
"""
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun's rendezvous is slow to start elsewhere")
def test_two_processes_equal_one_after_a_kill(tiny_folder, tmp_path):
    (script := tmp_path / "work.py").write_text(WORK)
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    alone = subprocess.Popen([sys.executable, script, tiny_folder, tmp_path / "one", ""], env=ONE_THREAD)
    doomed = psutil.Popen([*torchrun, script, tiny_folder, tmp_path / "two", "stall"], env=ONE_THREAD)
    while doomed.poll() is None and not list(tmp_path.glob("two/sweep/parts/cells/[!.]*")):
        time.sleep(0.05)
    for process in [*doomed.children(recursive=True), doomed]:
        process.kill()
    doomed.wait()
    assert not (tmp_path / "two/sweep/summary.json").exists()

    subprocess.run([*torchrun, script, tiny_folder, tmp_path / "two", ""], env=ONE_THREAD, check=True)
    assert alone.wait() == 0
    for file in ("sweep/summary.json", "sweep/tables.json", "axes/summary.json"):
        assert json.loads((tmp_path / "two" / file).read_bytes()) == json.loads((tmp_path / "one" / file).read_bytes())
