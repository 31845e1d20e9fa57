"""How much a slider favoured each word of a reply."""

import re

import numpy as np

from stylescope.engine.chat import Prompt
from stylescope.engine.spelling import Speller
from stylescope.sliders.slider import Slider
lazy from stylescope.engine.model import Model


def favoured_words(model: Model, slider: Slider | None, prompt: Prompt, reply: str) -> list[tuple[str, float]]:
    """Each word, with the space before it, and the log of how many times likelier the slider made it."""
    prompts, [ids] = model.chat.prompts([prompt]), model.chat.replies([reply])
    if slider is None or not ids:
        return [(reply, 0.0)]
    [steered], [plain] = (
        model.predict(prompts, [ids], [np.array(ids)[:, None]], vectors)
        for vectors in (slider.vectors_for(model), None)
    )
    speller = Speller(model.chat)
    starts = np.cumsum([0, *(len(speller.add(token)) for token in ids)])[:-1]
    words = list(re.finditer(r"\s*\S+|\s+", reply))
    word_of_token = np.searchsorted([word.end() for word in words], starts, "right").clip(0, len(words) - 1)
    gains = np.bincount(word_of_token, (steered.logprobs - plain.logprobs)[:, 0], len(words))
    return [(word[0], float(gain)) for word, gain in zip(words, gains, strict=True)]
