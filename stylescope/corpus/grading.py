"""Right or wrong: find the answer that a reply gives, and compare it as mathematics or as words."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex

from stylescope.corpus.maths import same_maths
from stylescope.engine.chat import without_thought

VERSION = 2  # raise it when a grade can change, so that saved replies are graded again
_MOST_WORDS = 8  # of an answer in words. A longer one can be put in too many ways to compare
_END = 4000  # characters of a reply that are searched for its answer

_EMPHASIS = re.compile(r"(?<![^\s(\[:\"“])(\*{1,3}|_{1,3}|`)(?=[^\s*_])([^\n]{1,200}?)(?<=\S)\1(?![\w*])")
_MINUS = re.compile(r"[−﹣－]|(?<![\w)])[–‑](?=[\d.])")
_FRACTION = re.compile(r"(?<!\d)[¼-¾⅐-⅞]")
_DISPLAY = re.compile(r"\\\[.{1,400}?\\\]|\$\$.{1,400}?\$\$", re.DOTALL)
_BOX = regex.compile(r"\\boxed\s*(\{((?:[^{}]++|(?1))*+)\})")
_TEXT = re.compile(r"\\(?:text|textbf|textit|mathrm|mathbf|mbox)\s*\{([^{}]*)\}")
_NUMBER = r"-?[$€£]?-?(?:\d[\d,]*+(?:\.\d++)?|\.\d++)(?:/\d++)?%?"
# GSM8K's mark for the final answer. In a reply only a number counts after it, since a Markdown heading starts alike.
_MARKED = re.compile(r"^####[ \t]*+(\S.*)$", re.MULTILINE)
_MARKED_NUMBER = re.compile(rf"####[ \t]*+({_NUMBER})\.?[ \t]*+$", re.MULTILINE)
_STATED = re.compile(r"\banswer(?:(?: (?:to|for) [^.\n]{1,80}?)? (?:is|would be)\b:?| ?[:\n])\s*+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s++|\n")
_CLAUSE_END = re.compile(r"[,;:().!]| [-–—] |—| (?:because|since|as|which) ")
_WITH_UNIT = re.compile(rf"({_NUMBER})((?: [^\W\d_]{{2,}})*+)\.?")
_NOT_A_UNIT = re.compile(r"\b(?:hundred|thousand|[bm]illion|trillion|dozen|pi|squared|cubed|[ap]m)\b", re.IGNORECASE)
_OPERATOR = re.compile(r"[\\^=+*/<>_{}]|\b(?:sqrt|sin|cos|tan|log|ln|exp)\(|\d ?pi\b")
_DOUBT = re.compile(r"\b(?:not|never|or|maybe|perhaps)\b|n['’]t\b|\?", re.IGNORECASE)
_COMMON_WORDS = ("yes", "no", "true", "false", "none")


class _Gold(NamedTuple):
    maths: str = ""  # as math-verify reads it
    words: str = ""  # as `_words` gives them


def is_gradable(answer: str) -> bool:
    gold = _gold(answer)
    return bool(gold.words) or (bool(gold.maths) and same_maths(gold.maths, gold.maths))


def is_correct(reply: str, answer: str) -> bool:
    """Only what follows a reply's thought counts."""
    gold, reply = _gold(answer), _plain(without_thought(reply).rpartition("</think>")[2])
    if gold.words:
        return _says(reply, gold.words)
    if marked := _MARKED_NUMBER.findall(reply):
        reply = marked[-1]
    elif "\\boxed" not in reply:
        values = [stated for stated in _stated(reply) if re.search(r"[\d\\$]", stated)]
        reply = f"The answer is {values[-1]}" if values else _STATED.sub("", reply)
    return bool(gold.maths) and same_maths(gold.maths, reply)


@lru_cache(maxsize=1024)
def _gold(answer: str) -> _Gold:
    """An answer may be bare, in LaTeX, or a worked solution that ends in a box, in GSM8K's mark or by stating it."""
    answer = _plain(answer)
    answer = (_MARKED.findall(answer) or [answer])[-1]
    if len(boxes := _boxes(answer)) > 1:  # several parts, which math-verify puts together
        return _Gold(maths=answer)
    answer = (boxes or _stated(answer) or [answer])[-1].strip()
    answer = answer if "\\right." in answer else answer.removesuffix(".")
    bare = _TEXT.sub(r"\1", answer).strip()
    if (number := _WITH_UNIT.fullmatch(bare)) and not _NOT_A_UNIT.search(number[2]):
        return _Gold(maths=number[1])
    if len(re.findall(r"(?<![\\\w])[^\W\d_]{2,}", bare)) > _MOST_WORDS and "\\begin" not in bare:
        return _Gold()
    # To math-verify, a word is a product of letters, and "tea" equals "eat".
    is_words = re.fullmatch(r"\(?[^\W\d_]\)?\.?", bare) or re.search(r"(?<!\w)[^\W\d_]\w", bare)
    if is_words and not _OPERATOR.search(bare):
        return _Gold(words=_words(bare))
    return _Gold(maths=f"\\boxed{{{answer.replace('$', '')}}}" if answer else "")


def _says(reply: str, words: str) -> bool:
    """A box or a stated answer decides. Failing those, the reply's first and last sentences do."""
    if boxes := _boxes(reply):
        return _opens_with(_TEXT.sub(r"\1", boxes[-1]), words)
    if stated := _stated(reply):
        return _opens_with(stated[-1], words)
    sentences = _SENTENCE_END.split(reply.strip())
    for sentence in (sentences[0], sentences[-1]):
        said = f" {_words(sentence)} "
        # A letter or a common word turns up by chance, so it has to end the sentence.
        holds = said.endswith(f" {words} ") if len(words) == 1 or words in _COMMON_WORDS else f" {words} " in said
        if _opens_with(sentence, words) or (holds and not _DOUBT.search(sentence)):
            return True
    return False


def _opens_with(text: str, words: str) -> bool:
    """Whether the words are the whole of its first clause, or first few, and no other answer is offered."""
    text = re.sub(r"^(?:option|choice) ", "", text[:400], flags=re.IGNORECASE)
    ends = [*(end.start() for end in _CLAUSE_END.finditer(text)), len(text)]
    return any(_words(text[:end]) == words and not re.match(r"\W*or\b|\?", text[end:]) for end in ends)


def _words(text: str) -> str:
    """Without case, accents, punctuation or a leading article."""
    bare = regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.sub(r"^(?:the|an?) ", "", " ".join(regex.findall(r"\w+", bare)))


def _plain(text: str) -> str:
    """Its end, without Markdown's emphasis, with formulas on one line and in the signs that math-verify knows."""
    text = _MINUS.sub("-", _EMPHASIS.sub(r"\2", text[-_END:]))
    text = _DISPLAY.sub(lambda formula: formula[0].replace("\n", " "), text)
    return _FRACTION.sub(lambda sign: unicodedata.normalize("NFKC", sign[0]), text).replace("⁄", "/")


def _boxes(text: str) -> list[str]:
    return [box[2] for box in _BOX.finditer(text)]


def _stated(text: str) -> list[str]:
    """The rest of the sentence after each "answer is" or "answer:"."""
    return [_SENTENCE_END.split(statement, 1)[0] for statement in _STATED.split(text)[1:]]
