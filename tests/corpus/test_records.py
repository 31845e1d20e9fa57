import numpy as np
import pytest

from stylescope.corpus.phrases import telltale_phrases
from stylescope.corpus.records import Style
from stylescope.corpus.scores import Graded, score_arms


def test_findings_say_what_tells_the_styles_apart(fitted):
    terse, asking, listing = fitted.summary["findings"][1:4]
    assert "shorter answers" in terse and "more equals signs (33.3 per 100 words against 0.0)" in terse
    assert "more questions" in asking and "(in 100% of its traces and 0% of the rest)" in asking
    assert "longer answers" in listing and "more numbered steps" in listing


def test_styles_that_look_alike_are_said_to(fitted):
    alike = {
        "styles": [row | {"mean_tokens": 50 + row["style"]} for row in fitted.tables["styles"]],
        "profile": [row | {"z_score": row["z_score"] / 10} for row in fitted.tables["profile"]],
    }
    assert all(style.difference().startswith("No length, layout or phrase") for style in Style.all_from(alike))


def test_a_habit_gives_a_style_away_and_mere_length_does_not():
    random = np.random.default_rng(0)
    styles = np.repeat([1, 2], 100)
    short, long = (
        [" ".join(f"w{n}" for n in random.integers(100, size=size)) for _ in range(100)] for size in (20, 80)
    )
    found = telltale_phrases([f"{text} Cheers!" for text in short] + long, styles)
    assert [(row["style"], row["share"], row["others"]) for row in found] == [(1, 1, 0)]
    assert found[0]["phrase"] == "Cheers!"


@pytest.mark.parametrize(
    ("solved", "verdict"),
    [
        ({"weighted": 30, "vanilla": 10}, "weighted is ahead of vanilla by 50.0 ("),
        ({"weighted": 10, "vanilla": 30}, "vanilla is ahead of weighted by 50.0 ("),
        ({"vanilla": 20, "b": 21}, "neither arm is clearly ahead (questions solved: b 52.5% and vanilla 50.0%)."),
        ({"vanilla": 10, "a": 11, "b": 40}, "points; a cannot be told from vanilla."),
        ({"alone": 10}, "alone solves 25.0% of the questions."),
    ],
)
def test_the_first_finding_says_which_arm_is_ahead(solved, verdict):
    zeros = np.zeros((40, 1, 4), int)
    arms = [
        Graded(name, [], zeros + np.arange(40)[:, None, None] < count, zeros, zeros, zeros)
        for name, count in solved.items()
    ]
    first = score_arms(arms, seed=0)[0]["findings"][0]
    assert first.startswith("With 4 tries at each question, ") and verdict in first
