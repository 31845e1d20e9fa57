"""One encoding for each accented letter, and finding what is no character at all."""

import unicodedata

import regex

_STACKED_MARKS = regex.compile(r"(\p{M}{31,})")  # more than any language puts on a letter


def composed(text: str) -> str:
    """Unicode NFC. A tall stack of marks is left as it is, since sorting one takes quadratic time."""
    if text.isascii():
        return text
    parts = _STACKED_MARKS.split(text)
    parts[::2] = [unicodedata.normalize("NFC", part) for part in parts[::2]]
    return "".join(parts)


def undecoded_at(text: str) -> int:
    """The position of the first lone surrogate, which is what an undecodable byte becomes; -1 if there is none."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return error.start
    return -1
