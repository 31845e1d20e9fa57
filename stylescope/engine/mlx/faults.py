"""Where mlx-lm (0.32.2) computes something else than a config says. The self-check cannot see these, since it
compares with mlx-lm itself; `experiments/families.py` finds them. A mend changes nothing once the library is right."""

from collections.abc import Callable
from functools import partial
from inspect import Signature, signature
from typing import Any

import mlx.core as mx
from mlx import nn
from mlx_lm.models.base import create_attention_mask
from mlx_lm.models.cache import KVCache, make_prompt_cache
from mlx_lm.models.rope_utils import SuScaledRoPE, YarnRoPE

from stylescope.engine.architecture import Architecture
from stylescope.engine.backend import wrap

_UNMENDED = {
    "dbrx": "gives other logits than transformers does",
    "ernie4_5_moe": "leaves out its routers' biases",
    "jamba": "weights its experts otherwise than transformers does",
}


def mend(network: Any, architecture: Architecture) -> None:
    family, config = architecture.model_type, architecture.text
    if fault := _UNMENDED.get(family):
        raise ValueError(f"mlx-lm {fault}, so use --backend torch")
    rope = getattr(config, "rope_parameters", None) or {}
    for module in network.modules():
        if isinstance(module, nn.RoPE) and family == "glm":  # it turns all of a head's channels
            module.dims = int(config.head_dim * rope["partial_rotary_factor"])
        if isinstance(module, SuScaledRoPE) and "short_factor" in rope:  # Phi-3's short prompts get the long factors
            module._freqs = mx.array(rope["short_factor"]) * _wavelengths(module.dim, rope)
        if isinstance(module, YarnRoPE) and rope.get("truncate") is False:  # gpt-oss's ramp is rounded
            module._freqs = _yarn_wavelengths(module.dims, rope)
    # Gemma 2, Mistral, Phi-3 and others have no sliding window.
    window = getattr(config, "sliding_window", None)
    grouped = family == "gemma2" and config.num_attention_heads > config.num_key_value_heads
    kinds = getattr(config, "layer_types", None) or ["sliding_attention"] * architecture.n_blocks
    for block, kind, cache in zip(network.layers, kinds, make_prompt_cache(network), strict=False):
        lacks_window = window and kind == "sliding_attention" and type(cache) is KVCache
        if lacks_window or grouped:
            wrap(block, "__call__", partial(_with_mask, signature(block), window if lacks_window else None, grouped))


def _with_mask(form: Signature, window: int | None, grouped: bool, run: Callable, *args: Any, **options: Any) -> Any:
    call = form.bind(*args, **options)
    x, mask, cache = args[0], call.arguments.get("mask"), call.arguments.get("cache")
    if window and x.shape[1] + (cache.size() if cache else 0) > window:
        mask = create_attention_mask(x, cache, window, return_array=True)
    # Gemma 2's scores are [B, KV heads, repeats, L, S], so a batch's mask [B, 1, L, S] would lay rows on heads.
    call.arguments["mask"] = mask[:, None] if grouped and isinstance(mask, mx.array) and mask.ndim == 4 else mask
    return run(*call.args, **call.kwargs)


def _wavelengths(channels: int, rope: dict[str, Any]) -> mx.array:
    """Of each pair of channels, in tokens a radian."""
    return rope["rope_theta"] ** (mx.arange(0, channels, 2) / channels)


def _yarn_wavelengths(channels: int, rope: dict[str, Any]) -> mx.array:
    """Pairs that turn few times in the original context are slowed, along a ramp between two counts of turns."""
    plain = _wavelengths(channels, rope)
    turns = rope["original_max_position_embeddings"] / (2 * mx.pi * plain)
    fast, slow = rope.get("beta_fast", 32), rope.get("beta_slow", 1)
    slowed = mx.clip(mx.log(fast / turns) / mx.log(mx.array(fast / slow)), 0, 1)
    return plain / (1 - slowed + slowed / rope["factor"])
