import json
import re

import pytest

import stylescope as ss


@pytest.mark.parametrize(
    ("first", "second", "verdict", "cosine", "both"),
    [
        ("x4", "x4 again", "same", 1, "either"),
        ("x4", "x4 y6", "overlapping", 0.55, "second"),
        ("x4", "y4", "unrelated", 0, "both"),
        ("x4", "x-4", "opposed", -1, "conflict"),
        ("x4", "Hello there.", "no_effect", None, "first"),
    ],
)
def test_planted_effects_get_their_verdicts(planted, planted_tasks, first, second, verdict, cosine, both):
    summary = ss.compare(planted, first, second, planted_tasks, max_new_tokens=0).summary
    assert (summary["verdict"], summary["both"]["answer"]) == (verdict, both)
    assert cosine is None or summary["cosine"]["estimate"] == pytest.approx(cosine, abs=0.06)


def test_a_change_in_the_text_is_an_effect_however_weak_the_push(planted, planted_tasks):
    summary = ss.compare(planted, "short", "Hello there.", planted_tasks).summary
    short, idle, _ = summary["wordings"]
    assert short["strength"] < 2 and (short["effect"], idle["effect"]) == ("effect", "no_effect")
    assert summary["findings"][0] == "Only “short” has an effect; “Hello there.” has none."
    assert summary["both"]["answer"] == "first"


def test_length_is_settled_when_every_reply_runs_past_the_cap(planted, planted_tasks):
    [row] = ss.compare(planted, "long", None, planted_tasks, max_new_tokens=8).summary["wordings"]
    assert row["effect"] == "effect" and row["length_ratio"] == pytest.approx(107 / 23, rel=0.05)


@pytest.mark.parametrize(
    ("wording", "effect", "said"),
    [
        ("mute x9", "stops_answering", "40 of 40 replies are only “DONE”"),
        ("loop x9", "loops", "repeats itself"),
        ("echo purple ladders", "talks_about_it", "talks about the wording in 40 of 40"),
    ],
)
def test_a_derailed_model_is_reported_as_that(planted, planted_tasks, wording, effect, said):
    summary = ss.compare(planted, wording, "y4", planted_tasks).summary
    assert summary["wordings"][0]["effect"] == effect and said in summary["findings"][0]
    assert (summary["verdict"], summary["both"]["answer"]) == ("no_effect", "second")


def test_long_prompts_that_differ_in_a_line_are_told_apart_and_named_by_it(planted, planted_tasks):
    guide = "Rule x9 comes first, and it is the strongest rule of this guide by far.\nKeep it {}."
    summary = ss.compare(planted, guide.format("short"), guide.format("long"), planted_tasks).summary
    assert summary["cosine"]["estimate"] > 0.95 and summary["verdict"] == "overlapping"
    assert summary["differences"].startswith("Beside “…Keep it long.”, “…Keep it short.” gives shorter replies")
    _, short, long = summary["example"]["replies"]
    assert 1.3 * len(short["text"]) < len(long["text"]) and summary["both"]["answer"] != "either"
    assert all(len(control["text"]) > 90 for control in summary["controls"][-10:])


def test_a_wording_whose_habit_is_gone_beside_the_other_conflicts_with_it(planted, planted_tasks):
    both = ss.compare(planted, "ahoy x4", "never y4", planted_tasks).summary["both"]
    assert both["answer"] == "conflict" and "little is left of “ahoy x4”" in both["sentence"]


def test_the_example_shows_both_wordings_on_one_task(planted, planted_tasks):
    alone, short, long = ss.compare(planted, "short x4", "long x-4", planted_tasks).summary["example"]["replies"]
    assert (alone["label"], short["label"], long["label"]) == (None, "short x4", "long x-4")
    assert short["full_tokens"] < alone["full_tokens"] < long["full_tokens"]


def test_a_sweep_gives_the_verdict_that_a_comparison_does(planted, planted_tasks):
    compared = ss.compare(planted, "short x4", "x4 y3", planted_tasks).summary
    pair = ss.sweep(planted, ["short x4", "x4 y3", "long z9"], planted_tasks).tables["pairs"][0]
    assert pair["verdict"] == compared["verdict"] == "overlapping"
    assert pair["cosine"] == pytest.approx(compared["cosine"]["estimate"], abs=1e-4)


def test_the_order_of_the_wordings_does_not_matter(planted, planted_tasks):
    one = ss.compare(planted, "x4", "x4 y6", planted_tasks, max_new_tokens=0).summary
    other = ss.compare(planted, "x4 y6", "x4", planted_tasks, max_new_tokens=0).summary
    assert one["cosine"] == pytest.approx(other["cosine"], abs=1e-5)
    assert one["both"]["first_alone"] == pytest.approx(other["both"]["second_alone"], abs=1e-5)


def test_one_wording_is_described(planted):
    result = ss.compare(planted, "short x4")
    assert result.folder is None and result.summary["verdict"] is result.summary["cosine"]["estimate"] is None
    assert (result.summary["n_tasks"], result.summary["n_reply_tasks"]) == (24, 24)
    assert result.summary["findings"][0] == "“short x4” has an effect."
    assert "shorter replies" in result.summary["findings"][1]


def test_with_no_replies_a_verdict_says_that_it_is_about_the_first_token(planted, planted_tasks):
    summary = ss.compare(planted, "See below.", tasks=planted_tasks, max_new_tokens=0).summary
    assert (summary["verdict"], summary["judged"]) == ("no_effect", "first token")
    assert summary["findings"][0].startswith("At the first token only.")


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


@pytest.mark.parametrize(
    ("place", "order"),
    [("before", "Be kind.*Task"), ("after", "Task.*Be kind"), ("system", "system.*Be kind.*user.*Task")],
)
def test_the_wording_goes_where_it_is_placed(tiny_model, place, order):
    summary = ss.compare(tiny_model, "Be kind.", None, ["Task"], max_new_tokens=0, place=place).summary
    assert summary["place"] == place and re.search(order, summary["prompt_as_seen"], re.DOTALL)


@pytest.mark.parametrize(
    ("metric", "message"), [("a=(", "regular expression"), ("words=a", "new name"), ("a", "NAME=")]
)
def test_a_bad_metric_is_refused_before_a_model_is_loaded(cli, metric, message):
    run = cli("compare", "Hi.", "--metric", metric, "--model", "no/such-model")
    assert run.exit_code and message in run.output


def test_a_task_past_the_context_is_quoted_in_the_refusal(tiny_model):
    with pytest.raises(ss.StylescopeError, match='the prompt "My own'):
        ss.compare(tiny_model, "Be brief.", tasks=["My own " + "word " * 5000])
