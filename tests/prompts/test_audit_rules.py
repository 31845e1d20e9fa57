import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope.prompts.audit.rules import Rules

GUIDE = """\
# Guide

You are Pip. Ask Dr. Lee if unsure, e.g. about tax. Say "Hello. Welcome!" first.

## Tone
- Be warm. Never gush.
  Even when thanked.
- Avoid jargon, for example:
  - synergy
  - leverage

Never do these:
1. Swear
2. Guess

## Code
Fence all code.
```python
# not a heading
- not an item
```
"""


@pytest.mark.parametrize(
    ("prompt", "texts"),
    [
        ("Be brief\nUse British spelling\nNo emoji", ["Be brief", "Use British spelling", "No emoji"]),
        ("Keep each answer\nshort. Be kind.", ["Keep each answer\nshort.", "Be kind."]),
        ("Be blunt. For example, say no. Be fair.", ["Be blunt. For example, say no.", "Be fair."]),
        (
            "• Be blunt.\nBad: Perhaps not.\nGood: No.\n• Be fair.",
            ["Be blunt.\nBad: Perhaps not.\nGood: No.", "Be fair."],
        ),
        ("<rules>\nBe fair.\n<example>\nA. B.\n</example>\n</rules>", ["Be fair.\n<example>\nA. B.\n</example>"]),
        ("Tone\n====\nBe fair.\n\n---\n\n# Never shout", ["Be fair.", "Never shout"]),
        ("- **Tone**\n  - Warm\n  - Calm\n- Short", ["Warm", "Calm", "Short"]),
        ("Say “Hi.” Then help.", ["Say “Hi.”", "Then help."]),
        ("请简短。不要道歉。", ["请简短。", "不要道歉。"]),
    ],
)
def test_rules_are_what_a_reader_would_count(prompt, texts):
    assert Rules(prompt).texts == texts


def test_headings_and_examples_stay_with_their_rules():
    rules = Rules(GUIDE)
    assert [text[:12] for text in rules.texts] == [
        *(
            "You are Pip.",
            "Ask Dr. Lee ",
            'Say "Hello. ',
            "Be warm. Nev",
            "Avoid jargon",
            "Swear",
            "Guess",
            "Fence all co",
        )
    ]
    assert rules.only([0, 6]) == "# Guide\n\nYou are Pip.\n\n## Tone\n\nNever do these:\n2. Guess"
    assert rules.only([4]) == "# Guide\n\n## Tone\n- Avoid jargon, for example:\n  - synergy\n  - leverage"
    assert rules.only([7]) == "# Guide\n\n" + GUIDE[GUIDE.index("## Code") :].strip()
    assert rules.only([]) == ""


def test_a_harmless_edit_is_laid_out_like_its_neighbour():
    assert Rules("# A\n- One\n- Two").with_added("Idle.", 0) == "# A\n- Idle.\n- One\n- Two"
    assert Rules("- One\n- Two").with_added("Idle.", 2) == "- One\n- Two\n- Idle."
    assert Rules("- One\n> quote\n\n- Two").with_replaced(0, "Idle.") == "- Idle.\n\n- Two"
    assert Rules("One. Two.").with_added("Idle.", 1) == "One. Idle. Two."


LINES = [
    "# Head",
    "## Sub",
    "- item",
    "  - inner",
    "Lead:",
    "One. Two.",
    "",
    "```",
    "> quote",
    "Example: x",
    "---",
    "-",
]


@given(st.lists(st.sampled_from(LINES), max_size=12))
def test_nothing_is_lost_and_nothing_is_invented(lines):
    prompt = "\n".join(lines).strip()
    rules = Rules(prompt)
    assert rules.without() == prompt
    for rule, text in enumerate(rules.texts):
        assert set(rules.without(rule).split()) <= set(prompt.split())
        assert " ".join(text.split()) in " ".join(rules.only([rule]).split())
        assert "Idle." in rules.with_added("Idle.", rule)
