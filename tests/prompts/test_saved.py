"""Runs saved by the first release must still open, and give the same numbers with no model."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import stylescope as ss
from stylescope.prompts.analysis import analyse_sweep
from stylescope.prompts.compare import analyse_compare
from stylescope.prompts.saved import Captures

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"


def test_a_format_1_sweep_opens_and_its_cells_give_its_summary(tmp_path):
    saved = ss.load_result(FIXTURES / "sweep").summary
    assert [style["id"] for style in saved["styles"]] == ["none", "placebo_1", "placebo_2", "brief_1", "verbose_1"]
    assert saved["logits"]["rho"][3] == pytest.approx(0.7344, abs=1e-4)
    again = analyse_sweep(Captures.open(shutil.copytree(FIXTURES / "sweep", tmp_path / "run"))).summary
    for space in ("residual", "logits"):
        np.testing.assert_allclose(again[space]["cosine"], saved[space]["cosine"], atol=1e-5)


def test_a_format_1_comparison_opens_and_its_cells_give_its_summary(tmp_path):
    saved = ss.load_result(FIXTURES / "compare").summary
    assert saved["verdict"] == "undecided" and saved["cosine"]["estimate"] == pytest.approx(0.4237, abs=1e-4)
    again = analyse_compare(Captures.open(shutil.copytree(FIXTURES / "compare", tmp_path / "run"))).summary
    assert again["cosine"] == pytest.approx(saved["cosine"], abs=1e-5)
