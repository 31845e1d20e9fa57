"""The data sheet and its answers, on a stand-in model whose effects are known."""

import pytest

import stylescope as ss

STYLES = [
    {"id": "a", "cluster": "brief", "opposite": "verbose", "text": "short x4"},
    {"id": "b", "cluster": "brief", "opposite": "verbose", "text": "x4 too"},
    {"id": "c", "cluster": "verbose", "opposite": "brief", "text": "long x-4"},
    {"id": "d", "cluster": "plain", "text": "hard y5"},
    {"id": "e", "cluster": "plain", "text": "fragile z4"},
    {"id": "f", "cluster": "idle", "text": "nothing"},
]


@pytest.fixture(scope="module")
def result(planted, planted_tasks):
    return ss.sweep(planted, STYLES, planted_tasks, max_new_tokens=30)


def rows_by(result, table, *columns):
    return {tuple(row[column] for column in columns): row for row in result.tables[table]}


def answer(result, key):
    [found] = [each for each in result.summary["answers"] if each["key"] == key]
    return " ".join([found["answer"], *found["details"]])


def test_each_wording_has_its_strength_neighbours_and_lens(result):
    rows = rows_by(result, "wordings", "style")
    assert [rows[name,]["effect"] for name in "abcdef"] == ["effect"] * 5 + ["no_effect"]
    assert rows["a",]["strength"] == pytest.approx(4 / 0.5, rel=0.15)
    assert rows["placebo_1",]["strength"] == pytest.approx(1, abs=0.3)
    assert [rows["a",][key] for key in ("nearest", "nearest_verdict", "farthest", "farthest_verdict")] == [
        *("b", "same", "c", "opposed")
    ]
    assert rows["f",]["nearest"] is rows["f",]["weakest_category"] is None
    assert rows["d",]["lens_tokens"][0] == "y"
    assert rows["d",]["example_reply"].startswith("Incomp") and rows["d",]["unstyled_reply"].startswith("Cat")


def test_synonyms_that_diverge_are_named(result):
    assert "1 of the 2 pairs of supposed synonyms diverges (1 the same)." in answer(result, "synonyms")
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
    assert [rows[name,]["does_what_it_says"] for name in "abcdef"] == [
        *("yes", "not_shown", "yes", "opposite", "not_shown", "unmeasured")
    ]
    assert "median over 30 tokens against 18" in rows["c",]["text_changes"]


def test_a_length_that_the_cap_cut_is_never_given_as_a_mean(result):
    effects = rows_by(result, "text_effects", "level", "name", "measure")
    cut, whole = effects["style", "c", "words"], effects["style", "a", "words"]
    assert cut["censored"] and cut["mean"] is cut["difference"] is cut["p_adjusted"] is None
    assert not whole["censored"] and whole["difference_low"] < -12 < whole["difference_high"]
    lengths = rows_by(result, "lengths", "level", "name", "tokens")
    assert [lengths["style", name, 30]["finished"] for name in "ac"] == [1, 0]


def test_verdicts_stay_when_other_styles_are_added_though_the_posts_cosines_move(result, planted, planted_tasks):
    fewer = ss.sweep(planted, STYLES[:3], planted_tasks, max_new_tokens=0)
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
    assert {row["effect"] for row in result.tables["wordings"]} == {"undecided"}
    assert {row["verdict"] for row in result.tables["pairs"]} == {"undecided"}
    assert not any(row["finding"] for row in result.tables["text_effects"])
    assert "Too few tasks" in result.summary["findings"][0]
    assert "nan" not in str([result.summary, result.tables])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("placebos", [["Go."], ["Go.", "Go."]])
def test_placebos_with_no_spread_give_no_verdict(planted, planted_tasks, placebos):
    styles = STYLES[:2] + [{"text": text, "cluster": "placebo"} for text in placebos]
    result = ss.sweep(planted, styles, planted_tasks, max_new_tokens=30)
    assert {(row["effect"], row["strength"]) for row in result.tables["wordings"]} == {("undecided", None)}
    assert any("two different placebos" in note for note in result.summary["notes"])
    assert "nan" not in str([result.summary, result.tables])


def test_identical_wordings_are_not_compared(planted, planted_tasks):
    result = ss.sweep(planted, [{"text": "x4", "cluster": "same"}] * 2, planted_tasks, max_new_tokens=0)
    [pair] = result.tables["pairs"]
    assert pair["verdict"] is pair["cosine"] is None
    assert "same_1 and same_2 are identical, so they are not compared." in result.summary["notes"]
