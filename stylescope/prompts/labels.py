"""Short names for wordings, by which long ones that start alike can be told apart."""

import re
from collections import Counter
from collections.abc import Mapping

from stylescope.text.prefix import common_length

_LONGEST = 60
_RECOGNISABLE = 30  # characters that two wordings must share for their openings to be of no use


def labels(texts: Mapping[str, str]) -> dict[str, str]:
    """By id: the wording, or its start, or the part from where it differs from the most similar one, or else its id."""
    lines = {name: " ".join(text.split()) for name, text in texts.items()}
    found = {}
    for name, line in lines.items():
        shared = line[: max((common_length(line, other) for other in lines.values() if other != line), default=0)]
        if len(line) > _LONGEST and len(shared) >= _RECOGNISABLE:
            # From the start of the sentence, unless that leaves no room for what differs.
            starts = [match.end() for match in re.finditer(r"[.!?:] ", shared) if len(shared) - match.end() < 25]
            start = starts[-1] if starts else shared.rfind(" ", 0, max(len(shared) - 10, 0)) + 1
            line = "…" + line[start:].lstrip("-*• ")
        found[name] = line if len(line) <= _LONGEST else line[: _LONGEST - 1].rstrip() + "…"
    wordings_with = Counter(label for label, _ in {(found[name], lines[name]) for name in found})
    return {name: label if wordings_with[label] == 1 else name for name, label in found.items()}
