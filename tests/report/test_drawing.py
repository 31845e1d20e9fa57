from itertools import combinations

import numpy as np

from stylescope.report import drawing, theme


def test_labels_cover_no_point_and_no_other_label(tmp_path):
    points = np.random.default_rng(0).normal(size=(40, 2))
    with theme.figure(tmp_path, "map", "A crowd", (8, 6)) as fig:
        ax = fig.subplots()
        ax.plot(*points.T, "o")
        drawing.label_points(ax, points, [f"Wording number {number}" for number in range(40)], 8)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) >= 30
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert not any(box.contains(*point) for box in boxes for point in ax.transData.transform(points))
