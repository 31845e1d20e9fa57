"""Controls: sentences that ask for nothing, about as long as the wording that is measured against them.

Any added text moves a model a little, and a long one more. The built-in sentences are model-written. Half are
placebos, which announce the task, and half are idle remarks.
"""

from functools import cache

from stylescope.inputs import Style, read_rows
from stylescope.inputs.banks import DATA, PLACEBO

CONTROLS = 10  # for each class of length
CONTROLS_WITH_REPLIES = 3
_SHORT = 90  # characters; each further class of length reaches four times as far


def length_class(wording: str) -> int:
    return next(size for size in range(20) if len(wording) <= _SHORT * 4**size)


@cache
def controls(size: int) -> list[Style]:
    """Single sentences for class 0. For a later one, runs of sentences as long as the middle of the class."""
    sentences = [row["text"] for row in read_rows(DATA / "controls.txt", ["text"])]
    made = []
    for number in range(CONTROLS):
        text, place = sentences[number], number
        while size and len(text) < _SHORT * 4**size // 2:
            place += CONTROLS + number  # the count of sentences is prime, so any stride visits them all
            text += " " + sentences[place % len(sentences)]
        made.append(Style(f"({'long ' * bool(size)}control {size * CONTROLS + number + 1})", text, PLACEBO))
    return made
