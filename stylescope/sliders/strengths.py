"""The strengths between which a slider's replies stay fluent and on the task.

A reply fails if it is empty, if it loops, if the unsteered model finds it far more surprising than its own replies,
or if it would suit another task about as well as its own.
"""

from dataclasses import replace

import numpy as np

from stylescope.engine.requests import Request, random_stream
from stylescope.sliders.sampling import SLIDER_TEMPERATURE, TOP_P
from stylescope.sliders.slider import Slider
from stylescope.text.repetition import repetition
lazy from stylescope.engine.model import Model

_TASKS = (
    "Why do onions make us cry?",
    "Suggest a weekend trip by train.",
    "How do I get a stain out of a shirt?",
    "Describe a harbour at dawn.",
    "Tell my neighbour that a parcel came.",
)
_MUST_PASS = 4
_STRENGTHS = (0.5, 1.0, 1.5, 2.0, 3.0)
_TOKENS = 48
_MOST_REPETITION = 0.4
_EXTRA_SURPRISE = 2.0  # nats a token, over that of the median unsteered reply
# Relevance is how much better a reply's own task explains it than another does, in nats a token.
_LEAST_RELEVANCE = 0.3  # as a share of the median unsteered reply's


def with_fluent_range(model: Model, slider: Slider) -> Slider:
    """Each side goes outwards from 0 until a strength fails."""
    prompts = model.chat.prompts(_TASKS)
    requests = [Request(ids, random_stream(0, "range", row)) for row, ids in enumerate(prompts)]
    reached, going, usual = {-1: 0.0, 1: 0.0}, [-1, 1], None
    for strength in _STRENGTHS:
        sides = going if usual is not None else [0, *going]
        steering = [(side * strength * slider).vectors_for(model) for side in sides]
        asked = [Request(one.prompt, one.seed, vectors=vectors) for vectors in steering for one in requests]
        replies = [reply.token_ids for reply in model.generate(asked, _TOKENS, SLIDER_TEMPERATURE, TOP_P)]
        surprise, relevance = _scores(model, prompts, replies).reshape(2, len(sides), -1)
        usual = np.median([surprise[0], relevance[0]], 1) if usual is None else usual
        repeats = np.reshape([repetition(ids) for ids in replies], surprise.shape)
        passed = (surprise <= usual[0] + _EXTRA_SURPRISE) & (repeats <= _MOST_REPETITION)
        passed &= relevance >= _LEAST_RELEVANCE * usual[1]
        going = [side for side, own in zip(sides, passed, strict=True) if side and own.sum() >= _MUST_PASS]
        reached |= {side: side * strength for side in going}
        if not going:
            break
    return replace(slider, fluent=(reached[-1], reached[1]))


def _scores(model: Model, prompts: list[list[int]], replies: list[list[int]]) -> np.ndarray:
    """[2, replies]: surprise and relevance. The replies take the prompts in turn."""
    rows = [row for row, ids in enumerate(replies) if ids]
    after = [prompts[(row + shift) % len(prompts)] for shift in (0, 1) for row in rows]
    readings = model.read(after, [replies[row] for row in rows] * 2, score=True)
    own, other = np.reshape([reading.logprobs.sum() for reading in readings], (2, -1))
    scores = np.array([[np.inf], [0.0]]).repeat(len(replies), 1)
    scores[:, rows] = np.array([-own, own - other]) / [len(replies[row]) for row in rows]
    return scores
