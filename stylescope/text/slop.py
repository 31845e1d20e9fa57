"""Slop: the stock phrases and sentence shapes that make English prose sound as if a model wrote it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

# Each part's key, and what one of its hits is called.
PARTS = {
    "phrases": "stock phrase",
    "contrasts": "not X but Y",
    "triplets": "triplet",
    "dashes": "dash",
    "tails": "tacked-on clause",
    "openers": "flattering opener",
    "closers": "closing offer",
    "morals": "tidy moral",
}
_LISTS = Path(__file__).parents[1] / "data" / "slop.txt"
_POSSESSIVE = "(his|her|their|my|its|your|our)"
_OPENING, _ENDING = 40, 300  # characters of a text in which an opener can start, and a closer or a moral

_GAP = r"[^.!?;:\n]"
_ITEM = r"[a-z'-]{1,30}+(?: [a-z'-]{1,30}+){0,2}"
_NOT = r"(?:not|Not|n't)"
_MERELY = r"(?:just|only|merely|simply|about)"
_BUT_IT_IS = r"(?:[.,;:]| +-+) +(?i:it|they|this|that|she|he|you|we)(?:'s|'re| is| was| are| were)\b"
_NO_VERB = r"(?:including|during|according|depending|regarding|morning|evening|spring|\w{0,5}thing)\b"
# Each starts at a fixed word or mark and has bounded gaps, so it is quick, and linear in the text. Names and labels
# have capitals, which keeps most of them out. A match that fills the group "unless" is no hit.
_SHAPES = {
    "contrasts": re.compile(
        rf"""{_NOT}\ (?:
            (?:{_MERELY}|because)\ {_GAP}{{1,80}}?\bbut\b
          | (?:{_MERELY}|an?|the)\ {_GAP}{{1,80}}?(?-x:{_BUT_IT_IS})
          | (?<![Ii]f\ it's\ not\ )(?<![Ii]f\ it\ is\ not\ )[a-z-]{{1,30}}(?-x:{_BUT_IT_IS})(?<=[Ii]t's)
          | (?P<same>an?|the|as|in|of|with|from|for|by|to|out|through)\ {_GAP}{{1,60}}?
            \bbut\ (?:rather\ )?(?:an?|the|(?P=same))\b
          | (?<=ot\ )[a-z-]{{1,30}},?\ but\ [a-z-]{{1,30}}(?=[.,;!])
        ) | more\ than\ (?:just|merely|simply|a\ mere)\b""",
        re.VERBOSE,
    ),
    "triplets": re.compile(
        rf", (?P<unless>{_ITEM}, )?(?:{_ITEM}, (?:and|or) [a-z'-]+|[a-z-]{{1,30}} and [a-z-]{{1,30}}(?=[.;!]))"
    ),
    "dashes": re.compile(
        r"""-(?:(?<=[\w.,!?"')]{2} -)-?(?= )|(?<=\S  -)(?= )|(?<=[a-z]-)-)(?= {0,2}(?:[a-z]{2}|[aI]\b))"""
    ),
    "tails": re.compile(
        rf", (?:(?!{_NO_VERB})[a-z]{{3,20}}ing (?!and\b|or\b|{_ITEM}, (?:and|or) )[a-z]+"
        r"|(?:his|her|their|its|each) (?:[a-z-]{1,30} ){1,2}(?:an?|[a-z]{3,20}ing)\b)"
    ),
}


class Hit(NamedTuple):
    start: int
    end: int
    part: str


class _Phrase(NamedTuple):
    text: str
    part: str
    starts_sentence: bool


def find_slop(prose: str, words: Collection[str]) -> list[Hit]:
    """The hits in prose that has lost its Markdown, in order. `words` holds each of its words, in lower case."""
    hits = [
        Hit(*found.span(), part)
        for part, shape in _SHAPES.items()
        for found in shape.finditer(prose)
        if not found.groupdict().get("unless")
    ]
    lower = prose.replace("İ", "i").lower()  # that capital alone would become two letters, and shift the rest
    covered = 0
    # Of listed phrases that overlap, the first counts; of those that start together, the longest.
    for hit in sorted(_listed_hits(lower, words), key=lambda hit: (hit.start, -hit.end, hit.part == "phrases")):
        if hit.start >= covered:
            hits.append(hit)
            covered = hit.end
    return sorted(hits)


def _listed_hits(prose: str, words: Collection[str]) -> Iterator[Hit]:
    index = _phrases_by_word()
    ending = max(0, len(prose) - _ENDING)
    for word in index.keys() & words:
        for text, part, starts_sentence in index[word]:
            start = prose.find(text, ending if part in ("closers", "morals") else 0)
            while start >= 0 and (part != "openers" or start < _OPENING):
                end, before = start + len(text), prose[max(0, start - 4) : start]
                is_whole = not before[-1:].isalnum() and not prose[end : end + 1].isalnum()
                if is_whole and (not starts_sentence or before.rstrip(" \"'")[-1:] in ".!?\n"):
                    yield Hit(start, end, part)
                start = prose.find(text, end)


@cache
def _phrases_by_word() -> dict[str, list[_Phrase]]:
    """Each phrase under its longest word, so that a text is searched only for the few that it may hold."""
    index, part = defaultdict(list), ""
    for line in _LISTS.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            part = line.strip("[]")
        elif line and not line.startswith("#"):
            for entry in line.split(", "):
                for text in _spellings(entry.removeprefix("^")):
                    longest = max(re.findall(r"[\w'-]+", text), key=len)
                    index[longest].append(_Phrase(text, part, entry.startswith("^")))
    return dict(index)


def _spellings(entry: str) -> set[str]:
    pieces = re.split(r"\((.*?)\)", entry.replace("@", _POSSESSIVE))
    return set(map("".join, product(*(piece.split("|") for piece in pieces))))
