"""Name the difference between two sets of texts, with a judge that sees nothing but the texts.

Small judges cannot be trusted to say a label, but their likelihoods rank labels well. Each candidate word gets two
scores, both positive side minus negative side, in nats:

    described   log p(word | text), when asked to describe the text: one pass a text scores every word
    elicited    log p(text | "Write something in a very WORD style."): one pass a text and word, so finalists only
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from stylescope.engine.requests import Request
from stylescope.errors import StylescopeError
from stylescope.inputs import read_rows
from stylescope.inputs.banks import DATA
lazy from stylescope.engine.model import Model

TEXTS_READ = 4  # of each side
TOKENS_READ = 96  # of each text
_TOKENS_ELICITED = 24  # a style prompt mostly changes how a text opens
_FINALISTS = 6  # of each side
_ELICITED_WEIGHT = 0.3
_ANTONYM_WEIGHT = 0.3  # a word is more likely right when its antonym suits the other side
_ANTONYM_MARGIN = 2.0
_DESCRIBE = (
    ("Describe the language of this text, not its subject.", "The language is very"),
    ("How does the writer of this text sound?", "The writer sounds"),
    ("What style is this text written in?", "It is written in a very"),
)
_LENGTH_WORDS = {"verbose": 1, "detailed": 1, "concise": -1, "brief": -1}  # likelihood is blind to length
_NOT_LABELS = {"a", "about", "and", "in", "less", "like", "likely", "more", "of", "or", "than", "the", "to", "very"}


@dataclass(frozen=True)
class Label:
    """What the positive side has more of, what the negative side has more of, and the score of each word."""

    name: str
    opposite: str
    evidence: float
    opposite_evidence: float

    def swapped(self) -> Label:
        return Label(self.opposite, self.name, self.opposite_evidence, self.evidence)


def name_difference(
    model: Model, negative: Sequence[str], positive: Sequence[str], exclude: Collection[str] = ()
) -> Label:
    """Name what sets `positive` apart from `negative`, in words not in `exclude`. Reads four texts of each."""
    sides = _usable(negative, "negative"), _usable(positive, "positive")
    if sorted(sides[0]) == sorted(sides[1]):
        raise StylescopeError("negative and positive hold the same texts; give two sides that differ")
    # One order for both questions, so that rounding cannot make swapped sides give another answer.
    return _name(model, *sides, exclude) if sides[0] < sides[1] else _name(model, *sides[::-1], exclude).swapped()


def ask_for_labels(model: Model, negative: Sequence[str], positive: Sequence[str]) -> list[str]:
    """The paper's judge, which is simply asked: its word for each side, or "" where its answer holds none."""
    shown = ["\n".join(f'"{_opening(model, text, 48)}"' for text in side[:2]) for side in (negative, positive)]
    questions = [
        f"Group A:\n{other}\n\nGroup B:\n{own}\n\nHow does group B differ from group A in style? Use a word or two."
        for own, other in (shown, shown[::-1])
    ]
    (start,) = model.chat.replies(["The style of group B is more"])
    replies = model.generate([Request(prompt + start) for prompt in model.chat.prompts(questions)], 6)
    return [_label_in(reply.text) for reply in replies]


@cache
def antonyms() -> dict[str, str]:
    """The built-in lexicon: each word's opposite."""
    pairs = [(row["label"], row["opposite"]) for row in read_rows(DATA / "lexicon.csv", ["label", "opposite"])]
    return {word: other for pair in pairs for word, other in (pair, pair[::-1])}


def _name(model: Model, negative: list[str], positive: list[str], exclude: Collection[str]) -> Label:
    proposed = [word for word in ask_for_labels(model, negative, positive) if word]
    words = list(dict.fromkeys([*antonyms(), *proposed]))
    allowed = [word for word in words if word not in exclude]
    if len(allowed) < 2:
        raise StylescopeError("every word of the lexicon is already taken; name fewer things")
    longer = np.log(np.mean([len(text) for text in positive]) / np.mean([len(text) for text in negative]))
    described = _described(model, negative, positive, words)
    scores: dict[str, float] = {word: described[word] + longer * _LENGTH_WORDS.get(word, 0) for word in words}

    ranked = sorted(allowed, key=lambda word: _with_antonym(scores, word))
    finalists = list(dict.fromkeys(ranked[:_FINALISTS] + ranked[-_FINALISTS:]))
    rescored = list(dict.fromkeys(finalists + [antonyms().get(word, word) for word in finalists]))
    for word, score in _elicited(model, negative, positive, rescored).items():
        scores[word] += _ELICITED_WEIGHT * score

    return _choose({word: _with_antonym(scores, word) for word in rescored if word not in exclude})


def _choose(leans: dict[str, float]) -> Label:
    """The word that leans furthest each way. The less marked side takes the other's antonym, if that nearly wins."""
    opposite, *_, name = sorted(leans, key=leans.__getitem__)
    if -leans[opposite] > leans[name]:
        return _choose({word: -lean for word, lean in leans.items()}).swapped()
    antonym = antonyms().get(name, "")
    if leans.get(antonym, 0) < min(0, leans[opposite] + _ANTONYM_MARGIN):
        opposite = antonym
    return Label(name, opposite, leans[name], -leans[opposite])


def _with_antonym(scores: dict[str, float], word: str) -> float:
    return float(scores[word] - _ANTONYM_WEIGHT * scores.get(antonyms().get(word, ""), 0))


def _described(model: Model, negative: list[str], positive: list[str], words: list[str]) -> dict[str, float]:
    texts = [_opening(model, text, TOKENS_READ) for text in negative + positive]
    requests = []
    for question, answer in _DESCRIBE:
        (start,) = model.chat.replies([answer])
        requests += [Request(ids + start) for ids in model.chat.prompts([f'{question}\n\n"{text}"' for text in texts])]
    logits = model.unembed(np.array([reply.residuals for reply in model.generate(requests, 0, capture=True)])[:, -1])
    # A word's first token stands for it. Some tokenizers give a leading space a token of its own, unless text precedes.
    lead, *spelt = model.chat.encode(["is", *(f"is {word}" for word in words)])
    first_tokens = [next(token for token in ids[len(lead) :] if model.chat.decode([token]).strip()) for ids in spelt]
    by_text = logits[:, first_tokens].reshape(len(_DESCRIBE), len(texts), len(words)).mean(0)
    return _contrast(by_text, len(negative), words)


def _elicited(model: Model, negative: list[str], positive: list[str], words: list[str]) -> dict[str, float]:
    texts = [ids[:_TOKENS_ELICITED] for ids in model.chat.replies(negative + positive)]
    prompts = model.chat.prompts([f"Write something in a very {word} style." for word in words])
    readings = model.read([prompt for prompt in prompts for _ in texts], texts * len(words), score=True)
    by_text = np.array([reading.logprobs.sum() for reading in readings]).reshape(len(words), len(texts)).T
    return _contrast(by_text, len(negative), words)


def _contrast(by_text: np.ndarray, n_negative: int, words: list[str]) -> dict[str, float]:
    """[texts, words] -> each word's lean to the positive side, less the lean that all words share."""
    lean = by_text[n_negative:].mean(0) - by_text[:n_negative].mean(0)
    return dict(zip(words, lean - np.median(lean), strict=True))


def _usable(texts: Sequence[str], side: str) -> list[str]:
    texts = [texts] if isinstance(texts, str) else texts
    if not (found := [text.strip() for text in texts if text.strip()]):
        raise StylescopeError(f"the {side} side has no text; give each side at least one")
    return found[:TEXTS_READ]


def _opening(model: Model, text: str, tokens: int) -> str:
    (ids,) = model.chat.encode([text[: 20 * tokens]])
    return model.chat.text(ids[:tokens])


def _label_in(answer: str) -> str:
    """Two words if they end the phrase ("emotionally warm."), else the first."""
    found = re.match(r"""[\s"'*]*([a-z][a-z-]{2,23})\b(?: ([a-z-]{3,24})(?=[.,;"\n]))?""", answer.lower())
    if not found or found[1] in _NOT_LABELS:
        return ""
    return " ".join(word for word in found.groups() if word and word not in _NOT_LABELS)
