"""Reply to any prompt under a slider, a saved axis, or a wording's vector in place of the wording."""

from pathlib import Path

from stylescope.engine.public import generate
from stylescope.engine.requests import Request, random_stream
from stylescope.sliders.sampling import SLIDER_TEMPERATURE, TEMPERATURE, TOP_P, check_sampling
from stylescope.sliders.slider import Slider, check_strength
from stylescope.sliders.vectors import DEFAULT_STRENGTH, Vector, read_vector
lazy from stylescope.engine.model import Model


def steer(
    model: Model,
    folder: str | Path,
    prompt: str,
    axis: int | None = None,
    style: str | None = None,
    strength: float = DEFAULT_STRENGTH,
    of_prompt: int | None = None,
    block: int | None = None,
    max_new_tokens: int = 128,
    seed: int = 0,
) -> str:
    """One sampled reply. Strength 1 is the strongest fluent push towards the label, -1 away from it, and 0 is none.

    Name an `axis` (from 1; with several prompts, `of_prompt` says whose) of the axes run in `folder`, or a `style` of
    the sweep there, whose effect is taken at `block`.
    """
    return steered_reply(
        model, read_vector(folder, axis, style, of_prompt, block), prompt, strength, max_new_tokens, seed
    )


def slider_reply(model: Model, slider: Slider, prompt: str, max_new_tokens: int, seed: int) -> str:
    check_sampling([prompt], 1, max_new_tokens, seed)
    return generate(model, prompt, max_new_tokens, SLIDER_TEMPERATURE, TOP_P, seed, slider)[0].text


def steered_reply(model: Model, vector: Vector, prompt: str, strength: float, max_new_tokens: int, seed: int) -> str:
    check_sampling([prompt], 1, max_new_tokens, seed)
    check_strength(strength)
    (ids,) = model.chat.prompts([prompt])
    model.check_fits([ids], max_new_tokens)
    stream = random_stream(seed, prompt, "slider")  # that of the report's slider
    request = Request(ids, stream, vector.fitted_to(model).push(strength))
    return model.generate([request], max_new_tokens, TEMPERATURE, TOP_P, vector.block)[0].text
