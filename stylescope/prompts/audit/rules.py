"""A prompt as its reader would split it into rules, and the same prompt with only some of them.

A rule is a list item, or a sentence of a paragraph, with any examples after it. A heading, or a line that leads into
a list, belongs to all the rules under it, and goes only when the last of them does.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from stylescope.text.markdown import FENCE, MARKER
from stylescope.text.prose import sentence_ends

_EXAMPLE = re.compile(
    r"""[*_(]*(?:(?:for (?:example|instance)|e\.g\.|such as|like this)|(?:\w+ )?examples?(?: \w+)?[*_]*(?::|$)"""
    r"""|(?:good|bad|user|assistant|customer|q|a|input|output|before|after)[*_]*:|["“].*["”]$)""",
    re.IGNORECASE,
)
_OPENS_AN_EXAMPLE = re.compile(r"(?:example|instance|e\.g\.|such as|like this)s?[*_]*:[*_]*$", re.IGNORECASE)
_LEADS_IN = re.compile(r".*:[*_]*|(\*\*|__)[^*_]+\1", re.DOTALL)
_FRAME = re.compile(r"[-=*_ ]{3,}|</?[\w-]+[^<>]*>|<!--.*-->")  # a line across the page, a tag or a comment
_LEAD_IN_DEPTH = 10  # below every heading's


@dataclass
class Piece:
    text: str  # with the space after it, so that the pieces add up to the prompt
    rules: list[int] = field(default_factory=list)  # it stays while any of these does; with none, always
    is_own: bool = False  # whether it is its one rule's own text, and no heading


@dataclass
class _Block:
    kind: str  # "heading", "item", "paragraph", "example" or "frame"
    text: str
    depth: int = 0  # of a heading, or of an item's indent

    @property
    def words(self) -> str:
        return _without_marker(self.text)


class Rules:
    def __init__(self, prompt: str) -> None:
        self.pieces: list[Piece] = []
        self.texts: list[str] = []  # without list markers
        self._headings: list[tuple[int, Piece]] = []  # that are open, with their depths
        blocks = list(_sentences(_blocks(prompt)))
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            self._add(block, following)

    def __len__(self) -> int:
        return len(self.texts)

    def only(self, rules: Collection[int]) -> str:
        text = ""
        for piece in self.pieces:
            if not piece.rules or any(rule in rules for rule in piece.rules):
                text += piece.text
            elif _space_after(piece.text).count("\n") > _space_after(text).count("\n"):  # it ended a paragraph
                text = text.rstrip() + _space_after(piece.text)
        return text.strip()

    def without(self, *rules: int) -> str:
        return self.only(set(range(len(self))) - set(rules))

    def with_added(self, sentence: str, before: int) -> str:
        """With one more rule, laid out like the one that it comes before, or like the last."""
        texts, [place, *_] = [piece.text for piece in self.pieces], self._places(min(before, len(self) - 1))
        marker = _marker(texts[place])
        if before == len(self):
            return "".join(texts).strip() + ("\n" if marker else " ") + marker + sentence
        texts.insert(place, marker + sentence + ("\n" if marker else " "))
        return "".join(texts).strip()

    def with_replaced(self, rule: int, sentence: str) -> str:
        texts, places = [piece.text for piece in self.pieces], self._places(rule)
        texts[places[0] : places[-1] + 1] = [_marker(texts[places[0]]) + sentence + _space_after(texts[places[-1]])]
        return "".join(texts).strip()

    def _places(self, rule: int) -> list[int]:
        return [place for place, piece in enumerate(self.pieces) if piece.is_own and piece.rules == [rule]]

    def _add(self, block: _Block, following: _Block | None) -> None:
        piece = Piece(block.text)
        self.pieces.append(piece)
        if block.kind == "frame":
            return
        if block.kind == "example" and self.texts and all(heading.rules for _, heading in self._headings):
            self.texts[-1] += _space_after(self.pieces[-2].text) + block.text.strip()
            piece.rules, piece.is_own = [len(self) - 1], True
            return
        depth = block.depth if block.kind == "heading" else _LEAD_IN_DEPTH + (block.depth + 1) * (block.kind == "item")
        self._headings = [(own, heading) for own, heading in self._headings if own < depth]
        if following and _heads(block, following):
            self._headings.append((depth, piece))
            return
        for heading in [piece, *(heading for _, heading in self._headings)]:
            heading.rules.append(len(self))
        piece.is_own = True
        self.texts.append(block.words)


def _heads(block: _Block, following: _Block) -> bool:
    if block.kind == "heading":
        return following.kind != "heading" or following.depth > block.depth
    if not _LEADS_IN.fullmatch(block.words):
        return False
    return following.kind == "item" and (block.kind != "item" or following.depth > block.depth)


def _blocks(prompt: str) -> list[_Block]:
    blocks = [_Block("frame", "")]
    closing, examples_under = "", None  # what ends the open fence, and the indent of the line that opened examples
    for raw in prompt.splitlines(keepends=True):
        line, last = raw.strip(), blocks[-1]
        indent = len(raw.expandtabs(4)) - len(raw.expandtabs(4).lstrip())
        marker, adjoins = MARKER.match(line), _space_after(last.text).count("\n") < 2
        if closing or not line:
            last.text += raw
            closing = "" if closing in line else closing
            continue
        if (fence := FENCE.match(line)) or line.startswith("<example"):
            closing = fence[1] if fence else "" if "</example" in line else "</example"
            block = _Block("example", raw)
        elif adjoins and last.kind == "paragraph" and re.fullmatch(r"={3,}|-{3,}", line):
            last.kind, last.text, last.depth = "heading", last.text + raw, 1 + (line[0] == "-")
            continue
        elif _FRAME.fullmatch(line):
            block = _Block("frame", raw)
        elif marker and marker["heading"]:
            block = _Block("heading", raw, len(line) - len(line.lstrip("#")))
        elif (
            line[0] in ">|"
            or (marker and examples_under is not None and indent > examples_under)
            or _EXAMPLE.match(_without_marker(line))
        ):
            block = _Block("example", raw)
        elif not marker and last.kind not in ("heading", "frame") and _goes_on(last, line, indent, adjoins):
            last.text += raw
            block = last
        else:
            block, examples_under = _Block("item" if marker else "paragraph", raw, indent), None
        if _OPENS_AN_EXAMPLE.search(line):
            examples_under = indent if marker else -1
        if block is not last:
            blocks.append(block)
    return blocks


def _goes_on(last: _Block, line: str, indent: int, adjoins: bool) -> bool:
    """Whether a line is hard-wrapped or indented text. People also type a rule to a line, with no full stops."""
    if indent > last.depth or last.text.rstrip().endswith(":"):
        return True
    return adjoins and (line[0].islower() or (len(last.text.splitlines()[-1]) >= 60 and last.kind == "paragraph"))


def _sentences(blocks: list[_Block]) -> Iterator[_Block]:
    for block in blocks:
        if block.kind != "paragraph":
            yield block
            continue
        ends = [end for end in sentence_ends(block.text) if not _in_quotes(block.text, end)]
        for start, end in pairwise([0, *ends, len(block.text)]):
            if text := block.text[start:end]:
                yield _Block("example" if start and _EXAMPLE.match(text.strip()) else "paragraph", text)


def _in_quotes(text: str, place: int) -> bool:
    before = text[:place]
    return bool(before.count('"') % 2 and '"' in text[place:]) or before.count("“") > before.count("”")


def _without_marker(text: str) -> str:
    marker = MARKER.match(text.strip())
    return text.strip()[marker.end() if marker else 0 :]


def _marker(text: str) -> str:
    return text[: text.index(_without_marker(text))]


def _space_after(text: str) -> str:
    return text[len(text.rstrip()) :]
