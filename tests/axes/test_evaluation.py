"""Sheets and measures, against examples worked by hand. The wishes and ratings here are made up."""

import csv
import operator
import shutil

import numpy as np
import pytest

from stylescope import StylescopeError
from stylescope.axes.evaluation import evaluate, match_wishes, pole_validity, rediscovery_by_meaning
from stylescope.axes.rediscovery import rediscovery, same_direction
from stylescope.axes.sheets import ratings_by_pole, read_sheets, wish_lists
from stylescope.report.axes import draw_threshold_sweep

# "formality" has a cosine of 0.8 with "formal", and "tone" one of 0.6; the rest are unrelated.
VECTORS = dict(zip(["formal", "warm", "funny", "length", "casual", "cold"], np.eye(8), strict=False))
VECTORS |= {"formality": 0.8 * np.eye(8)[0] + 0.6 * np.eye(8)[6], "tone": 0.6 * np.eye(8)[0] + 0.8 * np.eye(8)[7]}
AXES = [
    {"label": "formal", "opposite": "casual", "entanglement": 0.1},
    {"label": "warm", "opposite": "cold", "entanglement": 0.9},
]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(path, column, answers, delimiter=","):
    rows = [row | {column: answer} for row, answer in zip(rows_of(path), answers, strict=False)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_precision_recall_and_agreement():
    wished = {"a": [["formality", "warm", "funny", "length"], ["tone", "funny"]], "b": [["cold"]]}

    def at(threshold):
        found = match_wishes({"a": AXES, "b": AXES}, wished, VECTORS, threshold)
        return {name: value.estimate for name, value in found.items()}

    assert at(0.65) == pytest.approx(
        {
            "precision": ((1 + 0) / 2 + 0) / 2,
            "recall": ((2 / 4 + 0) / 2 + 0) / 2,
            "recall_ceiling": ((2 / 4 + 1) / 2 + 1) / 2,
            "agreement": (1 / 4 + 1 / 2) / 2,
            "precision_either_end": ((1 + 0) / 2 + 1 / 2) / 2,
            "precision_entangled": ((1 + 0) / 2 + 0) / 2,
        }
    )
    assert at(0.6)["precision"] == ((1 + 1 / 2) / 2 + 0) / 2
    assert at(1.0)["precision"] == ((1 / 2 + 0) / 2 + 0) / 2


def test_pole_validity():
    assert pole_validity([[4, 4, 5, 2], [5, 5, 3], [4]]) == pytest.approx(
        {
            "ratings": 8,
            "poles": 3,
            "median": 4,
            "iqr": 5 - 3.75,
            "share_4_or_5": 6 / 8,
            "wilcoxon_p": 2 * 5 / 2**7,  # of the sign patterns, 5 have one small difference or none below 3
            "exact_agreement": 4 / 7,
            "within_one_agreement": 5 / 7,
        }
    )
    assert pole_validity([[3, 3]])["wilcoxon_p"] == 1 and np.isnan(pole_validity([[5]])["exact_agreement"])


def test_rediscovery_and_its_chance_level():
    rates = rediscovery([["ab", "ba", "ac"], ["ax", "ay", "az"]], operator.eq)
    assert rates["rate"]["estimate"] == pytest.approx((8 / 12 + 6 / 12) / 2)
    assert rates["any_seed"]["estimate"] == pytest.approx((5 / 6 + 3 / 6) / 2)
    assert rates["chance"]["estimate"] == 0.5
    assert rediscovery([["ab", "ab"]], operator.eq)["chance"] is None
    assert same_direction(VECTORS["formal"], -VECTORS["formality"])
    assert not same_direction(VECTORS["formal"], VECTORS["tone"])


def test_rediscovery_by_meaning_ignores_polarity():
    ends = [("formal", "casual"), ("cold", "formality"), ("tone", "funny")]
    table = [{"prompt": "a", "seed": seed, "label": a, "opposite": b} for seed, (a, b) in enumerate(ends)]
    assert rediscovery_by_meaning(table, VECTORS)["rate"]["estimate"] == pytest.approx(2 / 6)


def test_sheets_are_blind(axes_run):
    wishes, ratings = (rows_of(axes_run.folder / "sheets" / name) for name in ("wishes.csv", "ratings.csv"))
    assert list(wishes[0]) == ["item", "question", "prompt", "sliders"] and len(wishes) == 2
    assert list(ratings[0]) == ["item", "question", "text", "word", "rating"] and len(ratings) == 8
    in_order = [a[end] for entry in axes_run.summary["prompts"] for a in entry["axes"] for end in ("opposite", "label")]
    assert sorted(words := [row["word"] for row in ratings]) == sorted(in_order) and words != in_order


def test_a_filled_sheet_survives_every_rerun(axes_copy, rerun):
    filled = fill(axes_copy / "sheets" / "ratings.csv", "rating", "54").read_bytes()
    rerun(axes_copy), rerun(axes_copy)
    assert (axes_copy / "sheets" / "ratings.csv").read_bytes() == filled
    assert {path.name for path in (axes_copy / "sheets").iterdir()} == {"ratings.csv", "ratings-2.csv", "wishes.csv"}


def test_filled_sheets_give_every_measure(axes_run, axes_copy):
    label = axes_run.summary["prompts"][0]["axes"][0]["label"]
    fill(axes_copy / "sheets" / "wishes.csv", "sliders", [f" {label.upper()}; pace, ", ""], delimiter=";")
    fill(axes_copy / "sheets" / "ratings.csv", "rating", ["5", "", "4.0", "2"])
    result = evaluate(axes_copy, embed=lambda phrases: np.eye(len(phrases)))
    assert [result.summary["wishes"][name]["estimate"] for name in ("precision", "recall")] == [0.5, 0.5]
    assert (result.summary["ratings"]["ratings"], result.summary["ratings"]["median"]) == (3, 4)
    assert result.summary["rediscovery"]["meaning"] == result.summary["rediscovery"]["label"]
    assert [row["threshold"] for row in result.tables["threshold_sweep"]][::12] == [0.4, 1.0]
    assert "nan" not in " ".join(result.summary["findings"])
    draw_threshold_sweep(result)
    assert (axes_copy / "evaluation" / "figures" / "threshold-sweep.svg").exists()


def test_wishes_may_come_one_a_row_under_a_rater(axes_run, tmp_path):
    (file := tmp_path / "w.csv").write_text(
        "Prompt,Rater,Sliders\n" + "".join(f"Describe the ocean.,{row}\n" for row in ("a,warm", "b,pace", "A,funny"))
    )
    assert wish_lists(read_sheets([file], "sliders"), axes_run.summary) == {
        "Describe the ocean.": [["warm", "funny"], ["pace"]]
    }


def test_bad_sheets_name_the_row(axes_run, axes_copy, cli):
    sheet = axes_copy / "sheets" / "ratings.csv"
    assert "has no answers" in cli("evaluate", axes_copy, "--ratings", sheet).output
    with pytest.raises(StylescopeError, match="row 3: the rating is '4.5'"):
        ratings_by_pole(read_sheets([fill(sheet, "rating", ["4", "4.5"])], "rating"), axes_run.summary)
    with pytest.raises(StylescopeError, match="row 2: this run has no item 'x'"):
        ratings_by_pole(read_sheets([fill(sheet, "item", "x")], "rating"), axes_run.summary)


def evaluated(folder, **files):
    return evaluate(folder, embed=lambda phrases: np.eye(len(phrases)), **files)


def test_every_sheet_is_read_whatever_its_name_and_the_findings_say_which(axes_copy):
    sheets = axes_copy / "sheets"
    for name, ratings in (("bob-ratings.csv", "545"), ("second.txt", "21")):
        fill(shutil.copy(sheets / "ratings.csv", sheets / name), "rating", ratings, delimiter="\t")
    (sheets / "notes.txt").write_text("Ask for the sheets by Friday.")
    summary = evaluated(axes_copy).summary
    assert summary["ratings"]["ratings"] == 5
    assert "bob-ratings.csv (3 ratings), ratings.csv (no ratings), second.txt (2 ratings)" in summary["findings"][-2]
    assert summary["findings"][-1].startswith("Not read") and "notes.txt" in summary["findings"][-1]
    (sheets / "third-ratings.numbers").write_bytes(b"PK")
    with pytest.raises(StylescopeError, match="third-ratings.numbers is not a kind of file"):
        evaluated(axes_copy)


@pytest.mark.parametrize(("name", "column"), [("ratings", "rating"), ("wishes", "sliders")])
def test_a_copy_of_a_sheet_is_refused_unless_it_names_another_rater(axes_copy, name, column):
    sheet = fill(axes_copy / "sheets" / f"{name}.csv", column, "54")
    copy = fill(shutil.copy(sheet, sheet.with_stem(f"{name} copy")), column, ["5.0", "4"], delimiter=";")
    for files in ({}, {name: [sheet, copy]}, {name: [sheet, sheet]}):
        with pytest.raises(StylescopeError, match="one person would count twice"):
            evaluated(axes_copy, **files)
    fill(shutil.copy(sheet, copy), "rater", "bb")
    assert sum(each["answers"] for each in evaluated(axes_copy).summary["sheets"]) == 4


def test_an_evaluation_is_kept_when_another_follows_and_never_left_stale(axes_copy, rerun):
    wishes = fill(shutil.copy(axes_copy / "sheets" / "wishes.csv", axes_copy / "w.csv"), "sliders", ["warm"])
    draw_threshold_sweep(evaluated(axes_copy, wishes=[wishes]))
    without = evaluated(axes_copy)
    assert not (without.folder / "figures").exists() and (without.earlier / "figures/threshold-sweep.svg").exists()
    grown = rerun(axes_copy, seeds=3)
    assert not without.folder.exists() and (grown.earlier / "evaluation" / "summary.json").exists()
