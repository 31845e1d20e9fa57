"""An attention function for transformers' registry. Unlike the library's, it keeps large scores out of bfloat16, which
would wipe them out where queries and keys have large biases, as Qwen2.5's do. Keys are never repeated for each head."""

from functools import lru_cache
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from transformers.masking_utils import eager_mask

from stylescope.engine.torch.network import quiet

NAME = "stylescope"
_SMALL_SCORE = 16  # bfloat16 holds a smaller one to about 0.03
_LONG = 768  # queries, from which a fused kernel's saving of memory counts for more


def use(network: Any) -> None:
    """Models with attention of their own keep it."""
    with quiet():
        network.set_attn_implementation(NAME)


def attend(
    module: Any,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: Tensor,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Queries [B, heads, L, size] and a mask [B, 1, L, S] to add -> [B, L, heads, size]. `s_aux` are sinks [heads]."""
    (B, heads, L, size), shared = queries.shape, keys.shape[1]
    dtype, scaling = values.dtype, size**-0.5 if scaling is None else scaling
    # The heads that share keys become one longer row of queries.
    queries, keys = queries.to(dtype).reshape(B, shared, -1, size), keys.to(dtype)
    ordinary = softcap is None and s_aux is None  # no fused kernel has caps or sinks
    # A CPU's cache holds its keys by channel while it decodes.
    by_lookup = L == 1 and keys.is_cpu and keys.is_inference() and keys.mT.is_contiguous()
    if ordinary and not by_lookup and not (keys.is_cpu and dtype == torch.bfloat16 and L <= _LONG):
        mask = attention_mask.to(dtype)[:, :, None].expand(-1, -1, heads // shared, -1, -1).flatten(2, 3)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scaling)
        return mixed.reshape(B, heads, L, -1).transpose(1, 2).contiguous(), None

    queries, keys, by_head = queries.flatten(0, 1), keys.flatten(0, 1).mT, (B, heads, L, -1)
    multiply = _weighted_rows if by_lookup else torch.bmm
    scores = None
    if ordinary and by_lookup:
        scores = torch.add(attention_mask, multiply(queries, keys).view(by_head), alpha=scaling)
        top = scores.amax(-1).abs_().max() if dtype == torch.bfloat16 else 0
    elif ordinary:  # Most heads attend most to the first token, so its score is taken off before any is rounded.
        scores = attention_mask.to(dtype) - torch.bmm(queries, keys[..., :1]).view(by_head)
        scores.view(len(queries), -1, keys.shape[2]).baddbmm_(queries, keys, beta=scaling, alpha=scaling)
        top = scores.view(torch.int16).max().view(dtype).abs()  # as integers, which is far quicker
    if scores is None or top >= _SMALL_SCORE:
        scores = _exact_products(queries, keys).view(by_head) * scaling
        scores = (torch.tanh(scores / softcap) * softcap if softcap else scores) + attention_mask
    weights = scores.softmax(-1)
    if s_aux is not None:
        weights = weights * torch.sigmoid(scores.logsumexp(-1, keepdim=True) - s_aux[:, None, None])
    mixed = multiply(weights.to(dtype).view(len(queries), -1, keys.shape[2]), values.flatten(0, 1))
    return mixed.view(by_head).transpose(1, 2).contiguous(), None


def _exact_products(queries: Tensor, keys: Tensor) -> Tensor:
    """In float32. A bfloat16 matmul rounds its sums, so a second one gives what the first rounded away."""
    if queries.dtype == torch.float32:
        return torch.bmm(queries, keys)
    with torch.no_grad():
        rounded = torch.bmm(queries, keys)
    return rounded.float() + torch.baddbmm(rounded, queries, keys, beta=-1)


def _weighted_rows(weights: Tensor, tables: Tensor) -> Tensor:
    """`bmm` for a few rows of weights each, which a CPU does over twice as fast as a lookup of embeddings."""
    rows, starts = _lookups(*weights.shape)
    return functional.embedding_bag(
        rows, tables.flatten(0, 1), starts, mode="sum", per_sample_weights=weights.flatten()
    )


@lru_cache(8)
def _lookups(tables: int, each: int, rows: int) -> tuple[Tensor, Tensor]:
    every = torch.arange(tables * rows, dtype=torch.int32).view(tables, 1, rows).expand(-1, each, -1).flatten()
    return every, torch.arange(0, len(every), rows, dtype=torch.int32)


transformers.AttentionInterface.register(NAME, attend)
transformers.AttentionMaskInterface.register(NAME, eager_mask)
