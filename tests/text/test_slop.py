import pytest
from hypothesis import given
from hypothesis import strategies as st

import stylescope as ss
from stylescope.text import slop
from stylescope.text.stylometrics import SLOP_PARTS, slop_hits

FILLER = "The bus left at six and we sat at the back. " * 8


@pytest.mark.parametrize(
    ("text", "part", "hit"),
    [
        ("İzmir's team **delves** into it.", "phrases", "delves"),
        ("It’s important to note the date.", "phrases", "It's important to note"),
        ("It played a crucial role there.", "phrases", "played a crucial role"),
        ("It is not just a car but a home.", "contrasts", "not just a car but"),
        ("This isn't a car. It's a home.", "contrasts", "n't a car. It's"),
        ("It's not magic, it's maths.", "contrasts", "not magic, it's"),
        ("We want not speed but care.", "contrasts", "not speed but care"),
        ("It is fast, cheap, and safe.", "triplets", ", cheap, and safe"),
        ("It is fast, cheap and safe.", "triplets", ", cheap and safe"),
        ("It works—mostly.", "dashes", "-"),
        ("It works — mostly.", "dashes", "-"),
        ("Sales rose, highlighting the trend.", "tails", ", highlighting the"),
        ("She left, her voice shaking.", "tails", ", her voice shaking"),
        ("Great question! It is six.", "openers", "Great question"),
        (FILLER + "Let me know if it rains.", "closers", "Let me know if"),
        (FILLER + "In the end, we got home.", "morals", "In the end"),
        (FILLER + "Ultimately, we got home.", "morals", "Ultimately"),
    ],
)
def test_each_part_is_found_once(text, part, hit):
    assert [(found["part"], found["text"]) for found in slop_hits(text)] == [(part, hit)]
    found = ss.measure(text)
    assert found["slop"] == found[f"slop_{part}"] == 100 / found["words"]


@pytest.mark.parametrize(
    "text",
    [
        "We drove through Delvedere.",
        "Run it:\n```\ndelve(a, b, and c)\n```",
        "If it's not raining, it's fine. I'm not sure, but I think so.",
        "Add salt, pepper, cumin, oil, and rice.",
        "We met Ann, Bob, and Cy, including their dog.",
        "- Yogurt - Has live cultures\n- Open Monday–Friday, 1990–95, if x - y is 5 - 3",
        FILLER + "She asked a great question.",
        "Let me know if it rains. " + FILLER,
        "I can't remember the overall cost.",
    ],
)
def test_plain_writing_has_none(text):
    assert slop_hits(text) == [] and ss.measure(text)["slop"] == 0


def test_every_listed_phrase_is_found():
    phrases = [phrase.text for listed in slop._phrases_by_word().values() for phrase in listed]
    assert len(phrases) > 1000 and not [phrase for phrase in phrases if not ss.measure(phrase)["slop"]]


pieces = ["delve", "not just", "but", ", ", "and", " ", "—", "İ", "ß", "\n", "it's", ".", "Sure!", "making it", "`"]


@given(st.lists(st.sampled_from(pieces)).map(" ".join))
def test_the_parts_add_up_to_the_hits_that_are_shown(text):
    found = ss.measure(text)
    if found["slop"] is not None:
        assert sum(found[part.key] for part in SLOP_PARTS) == pytest.approx(found["slop"])
        assert found["slop"] == pytest.approx(100 * len(slop_hits(text)) / found["words"])
