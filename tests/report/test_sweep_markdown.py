from browser import AWKWARD
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from stylescope.report.sweep_markdown import escaped
from stylescope.text.printable import printable


@given(st.text("ab \n|\\`*_[]()<>&;#!~$:/", min_size=1))
@example(AWKWARD)
def test_a_markdown_reader_sees_one_cell_of_the_same_text(text):
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(f"| a | b |\n| - | - |\n| {escaped(text)} | end |")
    cell, last = [token.children for token in tokens if token.type == "inline"][2:]
    assert {part.type for part in cell} <= {"text"}
    assert "".join(part.content for part in cell) == printable(" ".join(text.split()))
    assert last[0].content == "end"
