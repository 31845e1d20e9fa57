"""What a rule changes, in a reader's terms: words, where replies end, and one reply with it and without it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import regex
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from stylescope import stats
from stylescope.prompts.audit.evidence import Evidence
from stylescope.prompts.audit.passages import OPENING
from stylescope.prompts.audit.records import Example
from stylescope.prompts.audit.verdicts import Finding

_SHOWN = 4
_LEAST_MOVED = 0.03  # uses of a word in each reply
_GLIMPSE = 48  # tokens of an example whose difference shows at its start
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’]*|\p{N}[\p{N}-]*|[!?*•#\p{Extended_Pictographic}]|(?<=^|\n)-")


@dataclass(frozen=True)
class Changes:
    more: list[str]  # words of the replies that the rule makes likelier
    less: list[str]  # words that it holds back
    ending: int  # 1 if it ends replies sooner, -1 if later


def changes(evidence: Evidence, rule: int, finding: Finding) -> Changes:
    """Where another rule covers for it, it adds nothing to the whole, so what it does by itself is given."""
    readings, chat = evidence.readings, evidence.readings.model.chat
    pair = (evidence.alone[rule], evidence.plain) if finding.covered_by else (evidence.whole, evidence.without[rule])
    tasks = finding.tasks or list(range(len(readings.tasks)))
    ids, gains = readings.ids[tasks], (pair[0].probabilities - pair[1].probabilities)[tasks, :, :-1]

    def of_token(token: int) -> np.ndarray:
        return (gains * (ids == token)).sum((1, 2))

    def is_gained(by_task: np.ndarray) -> bool:
        """Unless the rule is known to matter on just these tasks, a word must be more than one task's subject."""
        return by_task.mean() >= _LEAST_MOVED and bool(finding.tasks or stats.mean_interval(by_task).low > 0)

    by_word: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(tasks)))
    for row, task in enumerate(tasks):
        passage = readings.passages[task]
        written = (gains[row, : len(passage)] * (ids[row, : len(passage)] == np.array(passage)[:, None])).sum(1)
        pieces = [chat.text([token]) for token in passage]
        ends = np.cumsum(list(map(len, pieces)))
        for word in _WORD.finditer("".join(pieces)):
            first, last = np.searchsorted(ends, [word.start(), word.end() - 1], "right")
            by_word[word[0]][row] += written[first : last + 1].max()
    more = [word for word in sorted(by_word, key=lambda word: -by_word[word].sum()) if is_gained(by_word[word])]
    most_lost = np.argsort(np.bincount(ids.ravel(), gains.ravel()))[:20].tolist()
    held_back = [chat.text([token]).strip() for token in most_lost if is_gained(-of_token(token))]
    less = [word for word in held_back if word.isalpha() and len(word) > 3 and word not in more]
    ending = of_token(chat.end_of_turn)
    return Changes(_telling(more), _telling(less), int(is_gained(ending)) - int(is_gained(-ending)))


def examples(evidence: Evidence, found: dict[int, Changes]) -> dict[int, Example]:
    """For each rule, the task whose reply it moves most. Whole replies are written only where their ends matter."""
    readings, whole = evidence.readings, evidence.readings.run.settings["max_new_tokens"]
    by_length: dict[int, dict[int, int]] = {}
    for rule, own in found.items():
        task = int(evidence.without[rule].divergence.argmax())
        moved = np.abs(evidence.whole.probabilities - evidence.without[rule].probabilities)[task].sum(-1)
        length = whole if own.ending or moved.argmax() >= OPENING else min(whole, _GLIMPSE)
        by_length.setdefault(length, {})[rule] = task

    def shown(reply: dict, length: int) -> str:
        is_cut = reply["truncated"] or len(reply["token_ids"]) > length
        return readings.model.chat.decode(reply["token_ids"][:length]) + "…" * is_cut

    made = {}
    for length, tasks in by_length.items():
        others = readings.replies_to([(evidence.rules.without(rule), task) for rule, task in tasks.items()], length)
        for (rule, task), other in zip(tasks.items(), others, strict=True):
            pair = shown(readings.replies[task], length), shown(other, length)
            made[rule] = Example(readings.tasks[task].transcript, *pair)
    return made


def _telling(words: list[str]) -> list[str]:
    """The commonest words move with any change, and say nothing of it."""
    own = [word for word in words if regex.split("['’]", word.casefold())[0] not in ENGLISH_STOP_WORDS]
    return list({word.casefold(): word for word in reversed(own)}.values())[::-1][:_SHOWN]
