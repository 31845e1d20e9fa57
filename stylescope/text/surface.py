"""Counts that need no model: how a text reasons (`surface_features`) and how it is laid out (`formatting_features`).

Both are finite for every text, so that they can be z-scored and correlated. They read the text as written, code and
formulas included, since those are part of its surface.
"""

import math
import re
from collections.abc import Iterable

import numpy as np

from stylescope.text.markdown import read_markdown
from stylescope.text.prose import count_sentences, find_words, normalised

_CUES = {
    "verification": r"verif(?:y|ies|ied|ying|ication)|check(?:s|ed|ing)?|confirm(?:s|ed|ing)?|make sure|plug(?:ging)? "
    r"(?:\w+ )?back|substitut(?:e|ing) (?:\w+ )?back",
    "backtracking": r"wait(?=[,.!:])|actually|hmm+|oops|hold on|on second thoughts?|mistake|reconsider|re-?think|"
    r"scratch that|try again|start over|(?:that's|that is) (?:wrong|not right)",
    "exploration": r"alternatively|another (?:way|approach|method|option)|what if|maybe|perhaps|suppose|"
    r"let(?:'s| us| me) (?:try|consider)|we could",
}
_CUE = re.compile(r"\b(?:" + "|".join(f"({pattern})" for pattern in _CUES.values()) + r")\b")
_STEP = re.compile(r"^[ \t#*]*+(?:step \d+|\(?\d{1,3}[.)](?!\d))", re.MULTILINE)
_BOLD = re.compile(r"\*\*[^*\n]+\*\*")

# From "verification" on, each is a rate per 100 words.
SURFACE_FEATURES = (
    "word_length",
    "sentence_length",
    "log_length",
    *_CUES,
    "equals_signs",
    "boxed_answers",
    "questions",
    "numbered_steps",
    "lines",
)
# The first five are shares of the non-blank lines; the last two are rates per 100 words.
FORMATTING_FEATURES = ("headings", "bullets", "numbered_items", "table_rows", "code_lines", "bold", "line_breaks")


def surface_features(texts: Iterable[str]) -> np.ndarray:
    """[texts, SURFACE_FEATURES]"""
    return np.array([_surface(text) for text in texts], float).reshape(-1, len(SURFACE_FEATURES))


def formatting_features(texts: Iterable[str]) -> np.ndarray:
    """[texts, FORMATTING_FEATURES]"""
    return np.array([_formatting(text) for text in texts], float).reshape(-1, len(FORMATTING_FEATURES))


def _surface(text: str) -> list[float]:
    text = normalised(text)
    lower = text.lower()
    words = find_words(lower)
    n_words = max(1, len(words))
    document = read_markdown(text)
    sentences = max(1, count_sentences(document.units) + document.lines["code"])
    cues = [cue.lastindex for cue in _CUE.finditer(lower)]
    counts = (
        *(cues.count(group) for group in range(1, len(_CUES) + 1)),
        text.count("="),
        text.count("\\boxed"),
        text.count("?") + text.count("？"),
        len(_STEP.findall(lower)),
        document.lines.total(),
    )
    lengths = [len("".join(words)) / n_words, len(words) / sentences, math.log1p(len(words))]
    return lengths + [100 * count / n_words for count in counts]


def _formatting(text: str) -> list[float]:
    lines = read_markdown(text).lines
    n_lines, n_words = max(1, lines.total()), max(1, len(find_words(normalised(text))))
    shares = [lines[kind] / n_lines for kind in ("heading", "bullet", "numbered", "table", "code")]
    return [*shares, 100 * len(_BOLD.findall(text)) / n_words, 100 * (n_lines - 1) / n_words]
