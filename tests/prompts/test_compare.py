import json

import pytest

import stylescope as ss


@pytest.mark.parametrize(
    ("first", "second", "verdict", "cosine", "both"),
    [
        ("x4", "x4 again", "same", 1, "either"),
        ("x4", "x4 y6", "overlapping", 0.55, "second"),
        ("x4", "y4", "unrelated", 0, "both"),
        ("x4", "x-4", "opposed", -1, "neither"),
        ("x4", "Hello there.", "no_effect", None, "first"),
    ],
)
def test_planted_effects_get_their_verdicts(planted, planted_tasks, first, second, verdict, cosine, both):
    summary = ss.compare(planted, first, second, planted_tasks, max_new_tokens=0).summary
    assert (summary["verdict"], summary["both"]["answer"]) == (verdict, both)
    assert cosine is None or summary["cosine"]["estimate"] == pytest.approx(cosine, abs=0.06)


def test_a_weak_wording_does_not_need_a_placebos_help(planted, planted_tasks):
    both = ss.compare(planted, "x1 faintly", "Hello there.", planted_tasks, max_new_tokens=0).summary["both"]
    assert both["first_alone"]["estimate"] < 0.75 and both["answer"] == "first"


def test_the_order_of_the_wordings_does_not_matter(planted, planted_tasks):
    one = ss.compare(planted, "x4", "x4 y6", planted_tasks, max_new_tokens=0).summary
    other = ss.compare(planted, "x4 y6", "x4", planted_tasks, max_new_tokens=0).summary
    assert one["cosine"] == pytest.approx(other["cosine"], abs=1e-5)
    assert one["both"]["first_alone"] == pytest.approx(other["both"]["second_alone"], abs=1e-5)


def test_one_wording_is_described(planted):
    result = ss.compare(planted, "short x4")
    assert result.folder is None and result.summary["verdict"] is result.summary["cosine"]["estimate"] is None
    assert (result.summary["n_tasks"], result.summary["n_reply_tasks"]) == (60, 16)
    assert "It has an effect" in result.summary["findings"][0]
    assert "shorter on a net 100%" in result.summary["findings"][1]


def test_a_built_in_placebo_is_judged_against_the_others(planted, planted_tasks):
    summary = ss.compare(planted, "See below.", tasks=planted_tasks, max_new_tokens=0).summary
    assert (summary["verdict"], summary["n_placebos"]) == ("no_effect", 15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limit", [1, 2, 6])
def test_too_few_tasks_are_undecided_and_say_how_many_more(planted, limit):
    summary = ss.compare(planted, "x4", "y4", limit=limit).summary
    assert (summary["verdict"], summary["more_tasks"]) == ("undecided", 15 - limit)
    assert f"about {15 - limit} more tasks" in summary["findings"][0] and "nan" not in str(summary)


@pytest.mark.parametrize(("wordings", "message"), [(["Hi.", " Hi. "], "identical"), (["Hi.", ""], "empty")])
def test_bad_wordings_are_refused_before_a_model_is_loaded(cli, wordings, message):
    run = cli("compare", *wordings, "--model", "no/such-model")
    assert run.exit_code == 1 and message in run.output


def test_the_command_prints_json_and_keeps_a_report(cli, tiny_folder, tmp_path):
    options = "--limit", 4, "--replies", 2, "--max-new-tokens", 3, "--model", tiny_folder, "--out", tmp_path, "--json"
    printed = json.loads(cli("compare", "Keep it brief.", "Be kind", *options).stdout)
    assert printed == json.loads((tmp_path / "summary.json").read_text())
    assert printed["verdict"] == "undecided" and set(printed["cosine"]) == {"estimate", "low", "high"}
    assert printed["wordings"][2]["text"] == "Keep it brief. Be kind"
    assert (tmp_path / "report.html").exists()


def test_a_second_comparison_in_a_folder_keeps_the_first(planted, planted_tasks, tmp_path):
    first = ss.compare(planted, "x4", "y4", planted_tasks, tmp_path, max_new_tokens=0)
    second = ss.compare(planted, "z4", None, planted_tasks, tmp_path, max_new_tokens=0)
    assert second.earlier == tmp_path / "earlier" / "1" and ss.load_result(second.earlier).summary == first.summary
