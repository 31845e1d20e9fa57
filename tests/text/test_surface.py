import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope.text.surface import FORMATTING_FEATURES, SURFACE_FEATURES, formatting_features, surface_features


def test_surface_features_on_a_worked_example():
    text = "Step 1: maybe x = 2?\nWait, check it.\n2. \\boxed{3}"
    counts = dict.fromkeys(SURFACE_FEATURES[3:], 1) | {"numbered_steps": 2, "lines": 3}
    lengths = {"word_length": 30 / 11, "sentence_length": 11 / 3, "log_length": math.log(12)}
    found = dict(zip(SURFACE_FEATURES, surface_features([text])[0], strict=True))
    assert found == pytest.approx(lengths | {name: 100 * count / 11 for name, count in counts.items()})


def test_cues_are_whole_words_in_their_own_sense():
    cues = [SURFACE_FEATURES.index(name) for name in ("verification", "backtracking", "exploration")]
    assert not surface_features(["The waiter had to wait at the checkout, supposedly."])[0, cues].any()


def test_formatting_features_on_a_worked_example():
    text = "# A\n\n- **b** c\n- d\n1. e\n| f | g |\n```\nh\n```"
    found = dict(zip(FORMATTING_FEATURES, formatting_features([text])[0], strict=True))
    shares = {"headings": 1 / 8, "bullets": 2 / 8, "numbered_items": 1 / 8, "table_rows": 1 / 8, "code_lines": 3 / 8}
    assert found == pytest.approx(shares | {"bold": 100 / 9, "line_breaks": 700 / 9})
    assert not formatting_features(["One plain paragraph. Nothing more."]).any()


@given(st.lists(st.text(), max_size=3))
def test_any_texts_give_one_finite_row_each(texts):
    for features, names in ((surface_features, SURFACE_FEATURES), (formatting_features, FORMATTING_FEATURES)):
        found = features(texts)
        assert found.shape == (len(texts), len(names))
        assert np.isfinite(found).all()
