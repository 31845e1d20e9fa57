import logging
from xml.etree import ElementTree

import pytest
from browser import AWKWARD
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

from stylescope.report import theme


def test_thirteen_clusters_differ_in_colour_and_a_hundred_in_colour_or_shape():
    names = ["none", "placebo", *map(str, range(100))]
    looks = list(theme.looks(names).values())
    assert len({look.colour for look in looks[:13]}) == 13
    assert len({(look.colour, look.marker) for look in looks}) == len(names)


def test_a_look_survives_added_clusters_and_moved_controls():
    few, many = theme.looks(["a", "placebo", "b", "a"]), theme.looks(["none", "a", "b", "c", "placebo"])
    assert few.items() <= many.items()


@given(st.text(st.characters()), st.integers(2, 40))
def test_a_label_is_one_short_line(text, width):
    label = theme.label(text, width)
    assert theme.columns(label) <= width
    assert len(label.splitlines()) <= 1 and "\x1b" not in label


def test_a_label_spells_out_what_no_font_has():
    assert theme.label("é \U0010fffd $5") == r"é \U0010fffd $5"


@given(st.lists(st.text(st.characters()) | st.sampled_from(["a", "A", "../a", "a/", "a."]), unique=True))
def test_file_names_are_plain_and_distinct(texts):
    names = [theme.file_name(text) for text in texts]
    assert len(set(names)) == len(texts)
    assert all(0 < len(name) <= 64 and set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789_-") for name in names)


@pytest.mark.filterwarnings("error")
def test_any_text_is_drawn_as_text_inside_the_figure(tmp_path, caplog):
    texts = [AWKWARD, r"$\nonsense{$", "_first --> \uffff", "हिन्दी ไทย مرحبا 한국어", "简洁" * 60]
    with caplog.at_level(logging.WARNING), theme.figure(tmp_path, "../up", " ".join(texts), note=texts[-1]) as fig:
        fig.subplots().set_xlabel(theme.label(texts[1]))
        theme.legend(fig, theme.looks(texts))
    assert not caplog.records
    assert sorted(path.suffix for path in (tmp_path / "figures").iterdir()) == [".png", ".svg"]
    assert fig.legends[0].get_texts()[2].get_text().startswith("_first")
    svg = ElementTree.parse(theme.figure_path(tmp_path, "../up", "svg"))
    assert svg.find(".//*[@id='markup']") is None
    for text in [*fig.texts, *fig.legends[0].findobj(Text)]:
        assert all(fig.bbox.contains(*corner) for corner in text.get_window_extent().get_points())


def test_a_figure_that_fails_leaves_the_old_one_and_a_redraw_gives_the_same_bytes(tmp_path):
    def draw(values):
        with theme.figure(tmp_path, "line", "A line") as fig:
            fig.subplots().plot([1, 2], values)

    def saved():
        return {path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()}

    draw([3, 4])
    first = saved()
    with pytest.raises(ValueError):
        draw([3])
    assert saved() == first
    draw([3, 4])
    assert saved() == first
