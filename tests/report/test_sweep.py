import re
import shutil
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from browser import AWKWARD, downloaded, greys, open_page, swipe
from PIL import Image

import stylescope as ss
from stylescope.report import theme, write_report
from stylescope.report.page import number

pytestmark = pytest.mark.filterwarnings("error::UserWarning:stylescope", "error::RuntimeWarning")

LONG = "A task follows. " * 9 + "It's from a\ncafé."
STYLES = [
    {"text": "Keep it brief.", "cluster": "brief", "opposite": "$long$ <i>"},
    {"text": "Be concise.", "cluster": "brief"},
    {"text": AWKWARD, "cluster": "$long$ <i>", "id": "../odd"},
    {"text": LONG},
    *({"text": text, "cluster": "placebo"} for text in ("See below.", "Go ahead.")),
]
TASKS = [{"text": f"Task {n * 7919}. " + AWKWARD[:32], "category": ("<u>a", "_b $x$")[n % 2]} for n in range(12)]
OF_STATES = {
    *("strength", "pca_by_block", "pca_3d", "cosine_by_block"),
    *("cosine_matrix", "wording_map", "consistency", "lens"),
}
OF_THE_REST = {"consistency_by_category", "text_changes", "stylometrics", "stylometrics_by_category"}
WRITTEN_ON_REDRAW = """(figure) => {
  const written = [];
  figure.querySelector("canvas").getContext("2d").fillText = (text) => written.push(text);
  figure.querySelector("input").dispatchEvent(new Event("input"));
  return written;
}"""


def draw(result):
    """Write the report, and check that no figure clips its text or writes one text over another."""
    figure = theme.figure

    @contextmanager
    def checked(folder, name, *rest):
        with figure(folder, name, *rest) as fig:
            yield fig
        fig.draw_without_rendering()  # the SVG left the labels placed for its own resolution
        texts = [*fig.texts, *(text for legend in fig.legends for text in legend.get_texts())]
        for ax in (ax for ax in fig.axes if ax.name != "3d"):
            texts += ax.texts
            for axis in (ax.xaxis, ax.yaxis):
                low, high = sorted(axis.get_view_interval())
                texts += [
                    axis.label,
                    *(tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high),
                ]
        boxes = [
            (text, text.get_window_extent().padded(-1)) for text in texts if text.get_visible() and text.get_text()
        ]
        assert not [text for text, box in boxes if not all(fig.bbox.contains(*at) for at in box.get_points())], name
        assert not [(one, two) for (one, a), (two, b) in combinations(boxes, 2) if a.overlaps(b)], name

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(theme, "figure", checked)
        return write_report(result.folder)


def figures(folder, suffix):
    return {path.stem for path in (folder / "figures").glob(f"*.{suffix}")}


def ink(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def tip(figure):
    return figure.get_by_role("status").last.inner_text().splitlines()


@pytest.fixture(scope="module")
def run(tiny_model, tmp_path_factory):
    result = ss.sweep(tiny_model, STYLES, TASKS, out=tmp_path_factory.mktemp("sweep"), max_new_tokens=6)
    draw(result)
    return result


def test_every_figure_is_written_in_both_formats(run):
    assert figures(run.folder, "png") == figures(run.folder, "svg") == OF_STATES | OF_THE_REST
    assert all(Image.open(path).width >= 1200 for path in run.folder.glob("figures/*.png"))


def test_the_markdown_table_has_a_row_for_each_wording(run):
    rows = [line for line in (run.folder / "datasheet.md").read_text("utf-8").splitlines() if line.startswith("|")]
    assert len(rows) == 2 + 4
    assert rows[2].startswith(f"| Keep it brief. | {run.tables['wordings'][0]['strength']:.1f} (")


def test_the_data_sheet_with_a_mouse(run):
    with open_page(run.folder / "report.html") as page:
        assert page.locator(".findings li").first.text_content().startswith(run.summary["findings"][0][:30])
        headings = page.locator("h2").all_text_contents()
        assert all(answer["question"] in headings for answer in run.summary["answers"])

        page.get_by_role("button", name="Open all").click()
        assert not re.search(r"\b(nan|None|undefined)\b", " ".join(page.locator("summary, table").all_inner_texts()))
        page.get_by_role("searchbox").fill("BOLD")
        row = page.locator(".wording:visible")
        assert row.locator("blockquote").first.text_content() == AWKWARD.replace("\x1b", r"\x1b")
        assert number(run.tables["wordings"][2]["strength"], 1) in row.locator("[data-name=Strength]").inner_text()
        assert row.locator("blockquote").count() == 3

        heat = page.locator(".heat")
        heat.locator("input").fill("0")
        assert heat.locator("output").inner_text() == "Block 0"
        heat.locator("canvas").hover(position={"x": 290 + 44 * 2.5, "y": 23 + 44 * 1.5})
        cosine = f"Centred cosine {number(run.summary['residual']['cosine'][0][1][2])}"
        assert tip(heat) == [cosine, "Keep it brief.", "Be concise."]

        wording_map, cloud = page.locator(".scatter").all()
        wording_map.get_by_role("button", name="$long$ <i>").click()
        wording_map.locator("canvas").press("ArrowRight")
        assert AWKWARD[:60] in wording_map.locator(".tip").inner_text()

        canvas = cloud.locator("canvas")
        canvas.hover(position={"x": 5, "y": 5})
        before = ink(canvas)
        canvas.drag_to(canvas, source_position={"x": 5, "y": 5}, target_position={"x": 90, "y": 5})
        turned = ink(canvas)
        cloud.locator("input").fill("0")
        assert len({before, turned, ink(canvas)}) == 3


def test_the_data_sheet_on_a_phone(run):
    with open_page(run.folder / "report.html", phone=True) as page:
        page.get_by_role("button", name="Open all").tap()
        picture = page.locator("img").first
        fitted = picture.bounding_box()["width"]
        picture.tap()
        assert picture.bounding_box()["width"] > 2 * fitted

        heat = page.locator(".heat")
        written = heat.evaluate(WRITTEN_ON_REDRAW)
        assert {"Keep it brief.", "Be concise.", "See below."} <= set(written)
        heat.locator("canvas").tap(position={"x": 179 + 25 * 2.5, "y": 23 + 25 * 1.5})
        assert tip(heat)[1:] == ["Keep it brief.", "Be concise."]

        canvas = page.locator(".scatter canvas").last
        before = ink(canvas)
        canvas.scroll_into_view_if_needed()
        box = canvas.bounding_box()
        swipe(page, canvas, 100, 20)
        assert ink(canvas) != before and canvas.bounding_box() == box, "a sideways swipe turns it"
        swipe(page, canvas, 0, 100)
        page.wait_for_function(
            "([canvas, y]) => canvas.getBoundingClientRect().y > y", arg=[canvas.element_handle(), box["y"]]
        )


def test_the_plots_by_keyboard(run):
    with open_page(run.folder / "report.html") as page:
        heat, cloud = page.locator(".heat"), page.locator(".scatter").last
        heat.locator("input").focus()
        for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        cosine = f"Centred cosine {number(run.summary['residual']['cosine'][-1][1][2])}"
        assert tip(heat) == [cosine, "Keep it brief.", "Be concise."] and heat.locator(".keys").is_visible()
        page.keyboard.press("Shift+ArrowUp")
        assert tip(heat)[1:] == ["(no style prompt)", "Be concise."]
        page.keyboard.press("Escape")
        assert not tip(heat)

        canvas, read = cloud.locator("canvas"), []
        for _ in run.summary["styles"]:
            canvas.press("ArrowRight")
            read.append(tip(cloud)[0])
            before = ink(canvas)
            canvas.press("Shift+ArrowLeft")
            assert ink(canvas) != before and tip(cloud)[0] == read[-1]
        assert read == [style["id"] for style in run.summary["styles"]]


def test_search_finds_any_part_of_a_wording_and_controls_agree_with_the_page_after_back(run):
    def shown():
        heat = page.locator(".heat")
        search = page.get_by_role("searchbox").input_value(), page.locator(".wording:visible").count()
        return search, heat.locator("input").input_value(), heat.locator("output").inner_text()

    with open_page(run.folder / "report.html") as page:
        at_first = shown()
        for typed, count in {"it brief. ": 1, "IT’S from  a cafe": 1, "brief": 2, "zebra": 0}.items():
            page.get_by_role("searchbox").fill(typed)
            assert page.locator(".wording:visible").count() == count
            assert page.locator(".tools output").inner_text() == (f"{count} found" if count else "No wording matches.")
        page.locator(".heat input").fill("0")
        as_left = shown()
        page.goto("about:blank")
        page.go_back()
        assert as_left != at_first and shown() in (at_first, as_left)


def test_a_dark_page_that_was_sent_alone_shows_dark_figures_and_saves_light_ones(run, tmp_path):
    with open_page(Path(shutil.copy(run.folder / "report.html", tmp_path)), dark=True) as page:
        for drawing in (page.locator("img").first, page.locator(".heat canvas")):
            shades = greys(drawing.screenshot())
            assert np.median(shades[:, :100]) < 40 and shades[:, :290].max() > 180  # light words on dark paper
        buttons = page.locator(".download:visible").all()
        saved = dict(downloaded(page, button) for button in (*buttons[:3], *buttons[-2:]))
    assert list(saved) == ["text_changes.png", "text_changes.svg", "datasheet.md", "lens.png", "lens.svg"]
    assert all(next(run.folder.rglob(name)).read_bytes() == data for name, data in saved.items())
    assert np.median(greys(saved["text_changes.png"])) == 255


def test_one_wording_on_one_task_with_no_replies(tiny_model, tmp_path):
    ss.sweep(tiny_model, ["Be brief."], ["Say hello.", "Say more."], out=tmp_path, max_new_tokens=0)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "stylometrics.png").touch()  # as if drawn for that earlier, larger run
    result = ss.sweep(tiny_model, ["Be brief."], ["Say hello."], out=tmp_path, max_new_tokens=0)
    with open_page(draw(result)) as page:
        assert "No replies were generated." in page.locator("header").inner_text()
        assert not re.search(r"\b(nan|None)\b", " ".join(page.locator("summary, table").all_inner_texts()))
    assert {"pca_by_block", "cosine_matrix", "wording_map"} <= figures(tmp_path, "png") <= OF_STATES


def test_many_long_wordings_with_no_clusters(tiny_model, tmp_path):
    styles = [f"{number * 7919} ways to write at length, in words that no figure has room for." for number in range(45)]
    result = ss.sweep(tiny_model, styles, ["One.", "Two?", "Three!", "Four."], out=tmp_path, max_new_tokens=2)
    assert draw(result).stat().st_size < 6_000_000
    assert figures(tmp_path, "png") == OF_STATES | {"text_changes", "stylometrics"}
