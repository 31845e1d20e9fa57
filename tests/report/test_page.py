import json

import numpy as np
import pytest

from stylescope.report import page


@pytest.mark.parametrize(
    ("value", "shown"), [(None, "–"), (float("nan"), "–"), (-0.001, "0.00"), (-0.256, "−0.26"), (1234.5, "1,234.50")]
)
def test_number(value, shown):
    assert page.number(value) == shown


def test_scatter_keeps_the_shape_and_marks_missing_points():
    points = page.scatter([[2e6, -1e6], [np.nan, 0], [0, 0]], ["a", "b", "a"], groups=["x", "y", "x"])
    assert json.loads(json.dumps(points, allow_nan=False))["frames"] == [[[1, -0.5], [None, 0], [0, 0]]]
    assert [points["texts"][place] for place in points["text"]] == ["a", "b", "a"]
    assert [points["groups"][place]["name"] for place in points["group"]] == ["x", "y", "x"]
