"""Right or wrong, by math-verify."""

import re
from functools import lru_cache
from typing import Any

_FINAL = re.compile(r"^####[ \t]*(\S.*)$", re.MULTILINE)  # GSM8K's mark for the final answer
_NUMBER = re.compile(r"-?\$?[\d,]*\.?\d+%?\.?")


def is_gradable(answer: str) -> bool:
    return bool(_gold(answer))


def is_correct(reply: str, answer: str) -> bool:
    from math_verify import parse, verify

    # Only a number after the mark counts, since a Markdown heading starts the same way.
    marked = [line for line in _FINAL.findall(reply) if _NUMBER.fullmatch(line.strip())]
    return bool(verify(_gold(answer), parse(marked[-1] if marked else reply)))


@lru_cache(maxsize=1024)
def _gold(answer: str) -> list[Any]:
    """An answer may be bare, in LaTeX, or a worked solution that ends in a box or in GSM8K's mark."""
    from math_verify import parse

    answer = (_FINAL.findall(answer) or [answer])[-1].strip()
    if _NUMBER.fullmatch(answer) or "\\boxed" in answer:
        return parse(answer)
    return parse(f"\\boxed{{{answer.replace('$', '')}}}") if answer else []
