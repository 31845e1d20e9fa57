from browser import AWKWARD, open_page

import stylescope as ss
from stylescope.report import write_report

TASKS = [f"Task {number * 7919}." for number in range(12)]


def test_two_wordings(tiny_model, tmp_path):
    result = ss.compare(tiny_model, AWKWARD, "Keep it brief.", TASKS, out=tmp_path, max_new_tokens=4)
    with open_page(write_report(tmp_path), phone=True, dark=True) as page:
        verdicts = page.locator(".verdicts").inner_text()
        assert result.summary["verdict"] == "undecided" and "Cannot tell" in verdicts
        assert page.locator(".example blockquote").count() == 3
        assert AWKWARD[:40] in page.locator("h1").inner_text()
        assert page.locator(".wording").count() == page.locator("img").count() == 3


def test_one_wording_with_no_replies(tiny_model, tmp_path):
    ss.compare(tiny_model, "Keep it brief.", tasks=TASKS, out=tmp_path, max_new_tokens=0)
    html = write_report(tmp_path).read_text("utf-8")
    assert "<h1>“Keep it brief.”</h1>" in html
    assert "Which do you need?" not in html
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"strength.png", "strength.svg"}
