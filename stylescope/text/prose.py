"""Words and sentences of prose that has lost its Markdown."""
# ruff: noqa: SIM905 - word lists read better as strings

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

from stylescope.text.characters import composed

# Chinese and Japanese put no spaces between words, so each character counts as one, as in a word processor.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD_SHAPE = r"{0}+(?:(?:['._-]|(?<=\d)[,:](?=\d)){0}+)*"
_ASCII_WORD = re.compile(_WORD_SHAPE.format("[A-Za-z0-9]"))
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_ANY_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|" + _WORD_SHAPE.format(rf"(?:{_LETTER}[\p{{M}}\u200c\u200d]*)"))
_PUNCTUATION = {
    "’": "'",
    "‘": "'",
    "“": '"',
    "”": '"',
    "—": " - ",
    "–": " - ",
    "…": "...",
    "\u00ad": "",
    "\u200b": "",
    "\u00a0": " ",
}
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--\p{Latin}]")
_LATIN = regex.compile(r"\p{Latin}")

_STOP = re.compile(r"""(?<![.!?])([.!?؟।۔]++)(["'”’)\]»]*+)\s+(?=["'“‘(\[«¿¡]*(\S\w*))|[。！？]+""")
_HAS_WORD = re.compile(r"[^\W_]").search
_COMMA = re.compile(r"[,，、،](?!(?<=\d,)\d)")
_INITIALS = re.compile(r"[A-Z]|(?:[A-Za-z]{1,2}\.)+[A-Za-z]")
# These come before a name or an example, so they never end a sentence.
_TITLES = frozenset("mr mrs ms dr prof rev hon gen col capt lt sgt sen gov messrs mt e.g i.e vs cf viz".split())
# These may end one, which shows in a common opening word after them.
_ABBREVIATIONS = frozenset(
    "etc inc ltd co corp jr sr st ave rd dept est approx al vol ch pp eq "
    "jan feb apr jun jul aug sep sept oct nov dec ft".split()
)
_BEFORE_A_NUMBER = frozenset("no nos n° fig figs mar p sec art ca c".split())
# A capital after one of these is a label ("vitamin C."), not an initial.
_LETTERED = ("vitamin", "plan", "option", "point", "type", "grade", "group", "answer is")
# These never come before a name, so any capital after one starts a sentence, but for a day or a time zone.
_AFTER_A_NUMBER = frozenset("a.m p.m oz lb lbs tsp tbsp hr hrs".split())
_DAY_OR_ZONE = re.compile(r"\w+day|[A-Z]{2,4}|Eastern|Central|Mountain|Pacific")
_OPENERS = frozenset(
    "A After All Also Although An And Another Any Are As At Because Before Both But By Can Did Do Does During Each "
    "Even Every Everyone Everything Finally For From He Her Here His How However I If In Instead Is It Its Later Let "
    "Many Maybe Meanwhile Most My Neither Next No Nobody None Not Nothing Now On Once One Only Or Other Our Perhaps "
    "Please She Since So Some Someone Something Still Such That The Their Then There Therefore These They This Those "
    "Thus To Today Unless Was We Were What When Where Which While Who Why With Without Yes Yet You Your".split()
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # in text copied from a terminal
_SPACED_DOTS = re.compile(r"\.(?: \.){2,}")
_UNSPACED_STOP = re.compile(r"[.!?](?<=[a-z]{2}.)(?=([A-Z][a-z]*)[ ,'])")  # "It was late.We left."


def normalised(text: str) -> str:
    """Stops as they are usually typed, and typographic quotes and dashes as ASCII, which has a faster pattern."""
    if not text.isascii():
        for mark, replacement in _PUNCTUATION.items():
            text = text.replace(mark, replacement)
        text = composed(text)
    text = _COLOUR_CODE.sub("", text)
    text = _SPACED_DOTS.sub(lambda dots: dots[0].replace(" ", ""), text)
    return _UNSPACED_STOP.sub(_spaced, text)


def _spaced(stop: re.Match[str]) -> str:
    """Not inside code, an address or a product's name."""
    word = stop.string[max(0, stop.start() - 24) : stop.start()].split()[-1]
    is_stop = word.isalpha() and (stop[1] in _OPENERS or (word.islower() and len(word) > 2))
    return f"{stop[0]} " if is_stop else stop[0]


def find_words(prose: str) -> list[str]:
    """A contraction, a hyphenated compound, "3.50" and "U.S." are one word each."""
    return (_ASCII_WORD if prose.isascii() else _ANY_WORD).findall(prose)


def count_commas(prose: str) -> int:
    """Not those inside a number."""
    return len(_COMMA.findall(prose))


def is_other_script(prose: str) -> bool:
    """Whether too many of the letters are not Latin for an English score to mean anything."""
    return not prose.isascii() and 3 * len(_OTHER_SCRIPT.findall(prose)) > len(_LATIN.findall(prose))


def count_sentences(units: Iterable[str]) -> int:
    """Every unit with a word in it ends a sentence, whether or not it has a full stop."""
    spans = ((unit, *span) for unit in units for span in pairwise([0, *sentence_ends(unit), len(unit)]))
    return sum(bool(_HAS_WORD(*span)) for span in spans)


def sentence_ends(unit: str) -> Iterator[int]:
    """Where each sentence ends, with the space after it. The last is left out."""
    start = 0
    for stop in _STOP.finditer(unit):
        if _ends_sentence(unit, start, stop):
            yield (start := stop.end())


def _ends_sentence(unit: str, start: int, stop: re.Match[str]) -> bool:
    mark, closing, following = stop.groups()
    if mark is None:
        return True
    if following[0].islower() and (closing or mark.startswith("..")):  # "Why?" she asked. Well... maybe.
        return False
    if mark == "..." and (closing.startswith("]") or following == "I"):  # "I" has a capital anywhere
        return False
    before, _, word = unit[max(start, stop.start() - 24) : stop.start()].rpartition(" ")
    word = word.lstrip("\"'([")
    if mark != ".":
        return not (mark == "!" and before and word.istitle() and following[0].islower())  # a name such as "Wham!"
    folded = word.lower()
    if folded in _TITLES or (word.isdigit() and stop.start() - len(word) == start):  # "2." in a run-in list
        return False
    if folded in _BEFORE_A_NUMBER and following[0].isdigit():
        return False
    if folded in _AFTER_A_NUMBER:
        is_opening_phrase = len(before.split()) <= 2  # "By 9 a.m. Ada had left."
        starts = following[0].isupper() and not _DAY_OR_ZONE.fullmatch(following) and not is_opening_phrase
        return starts or following in _OPENERS
    is_pronoun = word == "I" and not before.rpartition(" ")[2].istitle()  # after a name, it is an initial
    if len(word) == 1 and before and (is_pronoun or before.lower().endswith(_LETTERED)):
        return True
    if folded in _ABBREVIATIONS or _INITIALS.fullmatch(word):
        is_initial = len(following) == 1 and unit.startswith(".", stop.end() + 1)
        return following in _OPENERS and not is_initial
    return True
