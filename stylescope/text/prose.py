"""Words and sentences of prose that has lost its Markdown."""
# ruff: noqa: SIM905 - word lists read better as strings

import re
import unicodedata
from collections.abc import Iterable

import regex

# Chinese and Japanese put no spaces between words, so each character counts as one, as in a word processor.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD_SHAPE = r"{0}+(?:(?:['._-]|(?<=\d)[,:](?=\d)){0}+)*"
_ASCII_WORD = re.compile(_WORD_SHAPE.format("[A-Za-z0-9]"))
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_ANY_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|" + _WORD_SHAPE.format(rf"(?:{_LETTER}[\p{{M}}\u200c\u200d]*)"))
_PUNCTUATION = {"’": "'", "‘": "'", "“": '"', "”": '"', "—": " - ", "–": " - ", "…": "...", "\u00ad": "", "\u200b": ""}
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--\p{Latin}]")
_LATIN = regex.compile(r"\p{Latin}")

_STOP = re.compile(r"""(?<![.!?])([.!?؟।۔]++)(["')\]»]*+)\s+(?=["'(\[«¿¡]*(\S\w*))|[。！？]+""")
_HAS_WORD = re.compile(r"[^\W_]").search
_COMMA = re.compile(r"[,，、،](?!(?<=\d,)\d)")
_INITIALS = re.compile(r"[A-Z]|(?:[A-Za-z]{1,2}\.)+[A-Za-z]")
# These come before a name or an example, so they never end a sentence.
_TITLES = frozenset("mr mrs ms dr prof rev hon gen col capt lt sgt sen gov messrs mt e.g i.e vs cf viz".split())
# These may end one, which shows in a common opening word after them.
_ABBREVIATIONS = frozenset(
    "etc inc ltd co corp jr sr st ave rd dept est approx al vol ch pp eq "
    "jan feb apr jun jul aug sep sept oct nov dec oz lb lbs tsp tbsp ft hr hrs".split()
)
_BEFORE_A_NUMBER = frozenset("no nos fig figs mar p sec art ca c".split())
# A capital after one of these is a label ("vitamin C."), not an initial.
_LETTERED = ("vitamin", "plan", "option", "point", "type", "grade", "group", "answer is")
_OPENERS = frozenset(
    "A After All Also An And As At Before But By Each For He Her Here His How However I If In It Its Let Many Most My "
    "Next No Now On Once One Our Please She Since So Some That The Their Then There Therefore These They This Those "
    "Thus To We What When Where Which While Who Why With Yet You Your".split()
)


def normalised(text: str) -> str:
    """Typographic quotes and dashes as ASCII, which keeps most English on the faster pattern."""
    if text.isascii():
        return text
    for mark, replacement in _PUNCTUATION.items():
        text = text.replace(mark, replacement)
    return unicodedata.normalize("NFC", text)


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
    count = 0
    for unit in units:
        start = 0
        for stop in _STOP.finditer(unit):
            if _ends_sentence(unit, start, stop):
                count += bool(_HAS_WORD(unit, start, stop.start()))
                start = stop.end()
        count += bool(_HAS_WORD(unit, start))
    return count


def _ends_sentence(unit: str, start: int, stop: re.Match[str]) -> bool:
    mark, closing, following = stop.groups()
    if mark is None:
        return True
    if following[0].islower() and (closing or mark.startswith("..")):  # "Why?" she asked. Well... maybe.
        return False
    if mark != ".":
        return True
    before, _, word = unit[max(start, stop.start() - 24) : stop.start()].rpartition(" ")
    word = word.lstrip("\"'([")
    folded = word.lower()
    if folded in _TITLES or (word.isdigit() and stop.start() - len(word) == start):  # "2." in a run-in list
        return False
    if folded in _BEFORE_A_NUMBER and following[0].isdigit():
        return False
    if len(word) == 1 and before and (word == "I" or before.lower().endswith(_LETTERED)):
        return True
    if folded in _ABBREVIATIONS or _INITIALS.fullmatch(word):
        is_initial = len(following) == 1 and unit.startswith(".", stop.end() + 1)
        return following in _OPENERS and not is_initial
    return True
