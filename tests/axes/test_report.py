from browser import AWKWARD, open_page

import stylescope as ss
from stylescope.results import save_result
from stylescope.text.printable import printable


def test_the_command_writes_a_report_for_one_axis(cli, tiny_folder, tmp_path):
    (prompts := tmp_path / "prompts.txt").write_text("Hello.\n")
    small = ["--samples", 4, "--count", 1, "--block", 1, "--max-new-tokens", 4]
    result = cli("axes", "--prompts", prompts, *small, "--model", tiny_folder, "--out", tmp_path / "run")
    assert result.exit_code == 0 and "Axis 1:" in result.stdout and "Axis 2:" not in result.stdout
    assert {path.name for path in (tmp_path / "run" / "figures").iterdir()} == {"cloud-1.png", "cloud-1.svg"}
    assert "nothing to evaluate" in cli("evaluate", tmp_path / "run").output


def test_sliders_and_hover_show_texts_as_text(axes_copy):
    run = ss.load_result(axes_copy)
    entry = run.summary["prompts"][0]
    for row in run.tables["samples"]:
        row.update(text=AWKWARD, prompt=AWKWARD if row["prompt"] == entry["prompt"] else row["prompt"])
    entry["prompt"] = entry["axes"][0]["poles"]["negative"][0] = AWKWARD
    for number, step in enumerate(entry["axes"][0]["slider"]):
        step["text"] = f"step {number} {AWKWARD}"
    save_result(axes_copy, run.summary, run.tables)
    with open_page(ss.write_report(axes_copy), phone=True, dark=True) as page:
        assert run.summary["model"].count("/") > 1 and run.summary["model"] not in page.content()
        axis = page.locator(".axis").first
        assert axis.locator("output").text_content() == "Unsteered"
        axis.locator("input").fill("0")
        assert axis.locator(".steered").text_content() == f"step 0 {AWKWARD}"
        assert axis.locator("output").text_content().startswith("Strength −1.0")
        page.locator("canvas").first.press("ArrowRight")
        assert printable(AWKWARD) in page.locator(".tip").first.text_content()
        assert page.locator(".axis").count() == 4 and page.get_by_text("By direction", exact=True).count() == 1
