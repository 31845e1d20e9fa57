"""The data sheet and its answers, on a stand-in model whose effects are known."""

import pytest

import stylescope as ss

STYLES = [
    {"id": "a", "cluster": "brief", "opposite": "verbose", "text": "short x4", "promise": "shorter"},
    {"id": "b", "cluster": "brief", "opposite": "verbose", "text": "x4 too", "promise": "shorter"},
    {"id": "c", "cluster": "verbose", "opposite": "brief", "text": "long x-4", "promise": "longer"},
    {"id": "d", "cluster": "plain", "text": "hard y5", "promise": "easier"},
    {"id": "e", "cluster": "plain", "text": "fragile z4", "promise": "more flesch"},
    {"id": "direct", "cluster": "direct", "text": "nothing"},
]
NAMES = [style["id"] for style in STYLES]


@pytest.fixture(scope="module")
def result(planted, planted_tasks):
    return ss.sweep(planted, STYLES, planted_tasks, max_new_tokens=30, metrics={"ity": "ity", "size": len})


def rows_by(result, table, *columns):
    return {tuple(row[column] for column in columns): row for row in result.tables[table]}


def answer(result, key):
    [found] = [each for each in result.summary["answers"] if each["key"] == key]
    return " ".join([found["answer"], *found["details"]])


def test_each_wording_has_its_strength_neighbours_and_lens(result):
    rows = rows_by(result, "wordings", "style")
    assert [rows[name,]["effect"] for name in NAMES] == ["effect"] * 5 + ["no_effect"]
    assert rows["a",]["strength"] == pytest.approx(4 / 0.5, rel=0.15)
    assert rows["placebo_1",]["last_token_strength"] == pytest.approx(1, abs=0.3)
    assert [rows["a",][key] for key in ("nearest", "nearest_verdict", "farthest", "farthest_verdict")] == [
        *("b", "overlapping", "c", "opposed")
    ]
    assert rows["direct",]["nearest"] is rows["direct",]["weakest_category"] is None
    assert rows["d",]["lens_tokens"][0] == "y"
    assert "ationality" in rows["d",]["example_reply"] and "ationality" not in rows["d",]["unstyled_reply"]


def test_synonyms_that_diverge_are_named(result):
    assert "2 of the 2 pairs of supposed synonyms diverge." in answer(result, "synonyms")
    assert "Beside “x4 too”, “short x4” gives shorter replies" in answer(result, "synonyms")
    assert "“hard y5” and “fragile z4” are unrelated" in answer(result, "synonyms")


def test_an_effect_that_fails_on_one_kind_of_task_is_found(result):
    row = rows_by(result, "wordings", "style")["e",]
    assert row["weakest_category"] == "sum" and row["weakest_share"] == pytest.approx(0, abs=0.15)
    assert answer(result, "tasks").startswith("4 of the 5 effects keep")
    assert "“fragile z4” falls to" in answer(result, "tasks")


def test_opposites_part_where_the_planted_directions_do(result):
    [row] = result.tables["opposites"]
    assert (row["parts_at"], row["peak_block"], row["verdict"]) == (1, 0, "opposed")


def test_promises_are_checked_against_the_text(result):
    rows = rows_by(result, "wordings", "style")
    assert [rows[name,]["does_what_it_says"] for name in NAMES] == [
        *("yes", "not_shown", "yes", "opposite", "not_shown", "unmeasured")
    ]
    assert "median 102 tokens against 19" in rows["c",]["text_changes"]


def test_a_length_that_the_cap_cut_is_never_given_as_a_mean(result):
    effects = rows_by(result, "text_effects", "level", "name", "measure")
    cut, whole = effects["style", "c", "words"], effects["style", "a", "words"]
    assert cut["censored"] and cut["mean"] is cut["difference"] is cut["p_adjusted"] is None
    assert not whole["censored"] and whole["difference_low"] < -11 < whole["difference_high"]
    lengths = rows_by(result, "lengths", "level", "name", "tokens")
    assert [lengths["style", name, 30]["finished"] for name in "ac"] == [1, 0]


def test_verdicts_stay_when_other_styles_are_added_though_the_posts_cosines_move(result, planted, planted_tasks):
    fewer = ss.sweep(planted, STYLES[:3], planted_tasks, max_new_tokens=30, metrics={"ity": "ity", "size": len})
    for names, row in rows_by(fewer, "pairs", "first", "second").items():
        assert rows_by(result, "pairs", "first", "second")[names] == pytest.approx(row, abs=1e-5)
    a = [style["id"] for style in fewer.summary["styles"]].index("a")
    assert fewer.summary["residual"]["cosine"][-1][0][a] != pytest.approx(
        result.summary["residual"]["cosine"][-1][0][a], abs=0.05
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_tasks", [1, 2, 3, 14])
def test_too_few_tasks_give_no_verdict_and_no_nan(planted, planted_tasks, n_tasks):
    result = ss.sweep(planted, STYLES, planted_tasks, limit=n_tasks, max_new_tokens=30)
    assert {row["effect"] for row in result.tables["wordings"] if row["cluster"] != "placebo"} == {"undecided"}
    assert {row["verdict"] for row in result.tables["pairs"]} == {"undecided"}
    assert not any(row["finding"] for row in result.tables["text_effects"])
    assert "Too few tasks" in result.summary["findings"][0]
    assert "nan" not in str([result.summary, result.tables])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("placebos", [["Go."], ["Go.", "Go."]])
def test_verdicts_do_not_depend_on_the_placebos(planted, planted_tasks, placebos):
    styles = STYLES[:2] + [{"text": text, "cluster": "placebo"} for text in placebos]
    result = ss.sweep(planted, styles, planted_tasks, max_new_tokens=30)
    assert {(row["effect"], row["last_token_strength"]) for row in result.tables["wordings"][:2]} == {("effect", None)}
    assert any("two different placebos" in note for note in result.summary["notes"])
    assert "nan" not in str([result.summary, result.tables])


def test_identical_wordings_are_not_compared(planted, planted_tasks):
    result = ss.sweep(planted, [{"text": "x4", "cluster": "same"}] * 2, planted_tasks, max_new_tokens=0)
    [pair] = result.tables["pairs"]
    assert pair["verdict"] is pair["cosine"] is None
    assert "same_1 and same_2 are identical, so they are not compared." in result.summary["notes"]


def test_the_users_own_metrics_are_measured_and_tested(result):
    effects = rows_by(result, "text_effects", "level", "name", "measure")
    assert [effects["style", name, "ity"]["finding"] for name in "bd"] == [False, True]
    assert effects["style", "d", "ity"]["mean"] == pytest.approx(18, abs=1) and effects["style", "d", "size"]["finding"]


def test_wordings_that_do_the_same_are_named(planted, planted_tasks):
    result = ss.sweep(planted, ["x4", "y4", "x4 too"], planted_tasks)
    assert "“x4” and “x4 too” do the same." in answer(result, "synonyms")


def test_a_promise_that_cannot_be_checked_is_refused(planted):
    with pytest.raises(ss.StylescopeError, match="write shorter, longer"):
        ss.sweep(planted, [{"text": "Be nice.", "promise": "nicer"}])


def test_the_findings_hold_only_what_was_found(planted, planted_tasks):
    summary = ss.sweep(planted, ["short"], planted_tasks, max_new_tokens=30).summary
    assert summary["findings"][0] == "The one wording changes the replies."
    assert "No two wordings share a cluster" in summary["answers"][0]["answer"]
    assert not any("No two wordings" in finding for finding in summary["findings"])


def test_wordings_are_ranked_by_the_slop_that_they_leave(planted, planted_tasks):
    ranked = answer(ss.sweep(planted, ["sloppy", "x4"], planted_tasks[:20], max_new_tokens=30), "slop")
    assert ranked.startswith("0 of the 2 wordings clearly remove slop. The least is left by “x4”: +0.0")
    assert "“sloppy”: +11." in ranked
