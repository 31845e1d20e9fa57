"""What is said of the replies' length and words."""

import numpy as np

from stylescope.prompts.metrics import Measures
from stylescope.prompts.phrases import changed_phrases, phrases_in
from stylescope.prompts.text_effects import Texts

KEYS = Measures().keys
SUBJECTS = [first + second for first in "bcdf" for second in "aeiouy"]
LONG = ["the cat and a dog " + " ".join(subject + ending for ending in "bcdfghjklmnpqrstvwxz") for subject in SUBJECTS]


def test_a_change_in_length_alone_makes_no_word_more_or_less_common():
    short = ["the cat and a dog"] * len(LONG)
    assert changed_phrases(short, [LONG] * 3).more == []
    assert changed_phrases(LONG, [short] * 3).less == []


def test_emoji_count_as_one_word():
    own = [f"{reply} {chr(0x1F600 + number)}" for number, reply in enumerate(LONG)]
    assert changed_phrases(own, [LONG] * 3).habits == {"(emoji)": 24}


def test_a_phrase_holds_no_marks():
    assert phrases_in("Bread? Well now") == {"bread", "?", "well", "now", "well now"}


def test_replies_are_not_called_longer_while_their_ratio_may_be_1():
    lengths = np.full((24, 4), 120.0)
    lengths[:21, 3], lengths[21:, 3] = 140, 30  # just past a cap of 128 on most tasks, and far shorter on a few
    values = np.full((24, 4, len(KEYS)), 50.0)
    values[:, :, KEYS.index("truncated")] = lengths > 128
    changes = Texts(KEYS, values, lengths, np.ones((24, 4), bool), {}).changes([3], [0, 1, 2])
    assert changes["truncated"].p_adjusted < 0.01
    assert not any(change.finding for change in changes.values())
