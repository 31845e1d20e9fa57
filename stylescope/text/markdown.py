"""Markdown as a person reads it: the prose, one unit (paragraph, heading, list item or table row) at a time.

This is one pass over the lines, and no CommonMark parser: by that standard a scene break of tildes, or an indent,
turns paragraphs into code, and replies are seldom valid Markdown anyway.
"""

import html
import re
from collections import Counter
from dataclasses import dataclass, field

FENCE = re.compile(r"(?:[-*+] +|\d{1,3}[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_DISPLAY_MATHS = {"$$": "$$", "\\[": "\\]"}
MARKER = re.compile(
    r"(?P<heading>#{1,6}(?:\s+|$)(?:\d{1,3}[.)]\s+)?)"
    r"|(?P<bullet>(?:[-*+](?:\s+|$)|[•◦▪‣⁃·–—]\s*)(?:\[[ xX]\]\s+)?)"
    r"|(?P<numbered>(?:\*\*)?\(?(?:\d{1,3}(?:\.\d{1,2})?\.|\d{1,3}\)|[a-h][.)]|[A-H]\))(?:\*\*)?(?:\s+|$))"
)
_RULE = re.compile(r"[-=*_~|: ]{3,}")
# YAML or TOML settings between two marker lines. Every line must look like one, or the markers are rules.
_FRONT_MATTER = re.compile(
    r"""\s*+(---|\+\+\+)[ \t]*\n(?:\s*+\#.*\n)*+[\w"'-]+[ \t]*[:=].*\n"""
    r"""(?:(?:[\w"'.-]+(?:\ \w+)?[ \t]*[:=]|[ \t\#\[\]]|-\ ).*\n|\n)*+\1[ \t]*(?:\n|\Z)"""
)
_COMMENT = re.compile(r"(?<!`)<!--(?:(?!<!--).)*?-->", re.DOTALL)
_CODE_SIGNS = re.compile(r"^(?:[$#] |//|@|#!|#include)|[={}]|\w[(\[]|[^\W_]_\w|\s--?[a-z]|\);$")
_SENTENCE = re.compile(r"""[*_"'(]*[A-Z]\S* [^={}]*[.!?][*_"')]*""")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_]+\1:?")
_LINK = re.compile(r"(!?)\[([^\[\]\n]*)\]\((?:[^()\n]|\([^()\n]*\))*\)")
_TAG = re.compile(
    r"</?(?:(p|br|div|li|[ou]l|h[1-6]|tr|table|hr|blockquote)|[abiu]|em|strong|span|code|su[bp]|t[dh]|img)"
    r"(?:\s[^<>=]*=[^<>]*)?\s?/?>"
)
_URL = re.compile(r"(?:https?://|www\.)[^\s<>]*[^\s<>.,;:!?)\]\"'*]")
_UNDERSCORES = re.compile(r"(?<!\w)_+|(?<!_)_++(?!\w)")

# A line break inside a paragraph is hard wrapping when the line is this long, or the next starts in lower case.
_WRAPPED_WIDTH = 60


@dataclass
class Document:
    units: list[str] = field(default_factory=list)
    # Lines of each kind: heading, bullet, numbered, table, rule, code (with display maths) and text.
    lines: Counter[str] = field(default_factory=Counter)


def without_front_matter(text: str) -> str:
    found = _FRONT_MATTER.match(text)
    return text[found.end() :] if found else text


def read_markdown(text: str) -> Document:
    document = Document()
    pieces: list[str] = []  # the prose, with "\n" before a new unit and " " before a continuation
    fence, open_line, in_list, last_kind = "", "", False, "blank"
    text = without_front_matter("\n".join(text.splitlines()))
    lines = (_COMMENT.sub("", text) if "<!--" in text else text).split("\n")
    for raw, following in zip(lines, [*lines[1:], ""], strict=True):
        line = raw.strip().lstrip("> ")
        if not line:
            fence = "" if fence in _DISPLAY_MATHS.values() else fence  # a formula holds no blank line
            open_line, last_kind = "", "code" if last_kind == "code" and not fence else "blank"
            continue
        indented = raw.startswith(("    ", "\t"))
        expects_code = last_kind == "code" or (bool(pieces) and pieces[-1].endswith(":"))
        if fence:
            kind, fence = "code", "" if line.endswith(fence) else fence
        elif (opening := FENCE.match(line)) and (line.strip("~") or _looks_like_code(following.strip(), True)):
            kind, fence = "code", opening[1]
        elif (closing := _DISPLAY_MATHS.get(line[:2])) and (len(line) == 2 or line.endswith(closing)):
            kind, fence = "code", closing if len(line) == 2 else ""
        elif _RULE.fullmatch(line):
            kind = "rule"
        elif (marker := MARKER.match(line)) and (marker.end() < len(line) or document.lines[str(marker.lastgroup)]):
            # A marker alone is a list cut short if others came before it, and otherwise an answer: "42."
            kind, line = str(marker.lastgroup), line[marker.end() :]
        elif (
            indented
            and not in_list
            and pieces
            and last_kind in ("blank", "code")
            and _looks_like_code(line, expects_code)
        ):
            kind = "code"
        elif line.startswith("|") or line.count(" | ") > 1:
            kind, line = "table", line.replace("|", " ")
        else:
            kind = "heading" if _BOLD_LINE.fullmatch(line) else "text"
        document.lines[kind] += 1
        in_list, last_kind = kind in ("bullet", "numbered") or (in_list and raw[0].isspace()), kind
        if kind not in ("code", "rule"):
            wrapped = kind == "text" and open_line and _continues(open_line, line)
            pieces += (" " if wrapped else "\n", line)
        open_line = line if kind in ("text", "bullet", "numbered") else ""
    document.units = [unit for unit in _without_inline_markup("".join(pieces)).split("\n") if unit]
    return document


def _looks_like_code(line: str, expected: bool) -> bool:
    """People indent paragraphs and verse too, and mark a new scene with tildes."""
    if not line or _SENTENCE.fullmatch(line):
        return False
    return bool(_CODE_SIGNS.search(line)) or (expected and line[0].islower())


def _continues(previous: str, line: str) -> bool:
    if line[0].islower() or previous.endswith(","):
        return True
    return len(previous) >= _WRAPPED_WIDTH and previous[-1].isalpha() and ":" not in line[:30]


def _without_inline_markup(prose: str) -> str:
    if "](" in prose:
        prose = _LINK.sub(lambda link: "" if link[1] else link[2], prose)
    if "<" in prose:
        prose = _TAG.sub(lambda tag: "\n" if tag[1] else "", prose)
    if "://" in prose or "www." in prose:
        prose = _URL.sub("link", prose)
    if "&" in prose:
        prose = re.sub(r"&#?\w{2,8};", lambda entity: html.unescape(entity[0]), prose)
    if "_" in prose:
        prose = _UNDERSCORES.sub("", prose)
    return prose.replace("*", "").replace("`", "")
