"""An attention function for transformers' registry. Unlike the library's, it keeps large scores out of bfloat16, which
would wipe them out where queries and keys have large biases, as Qwen2.5's do. Keys are never repeated for each head."""

from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from transformers.masking_utils import eager_mask

from stylescope.engine.torch.network import quiet

NAME = "stylescope"
_SMALL_SCORE = 16  # bfloat16 holds a smaller one to about 0.03, which is enough for a token that is being generated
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
    queries = queries.to(dtype, memory_format=torch.contiguous_format).reshape(B, shared, -1, size)
    keys = keys if keys.dtype == dtype else keys.to(dtype)
    if softcap is None and s_aux is None and not (queries.is_cpu and dtype == torch.bfloat16 and L <= _LONG):
        mask = attention_mask.to(dtype)[:, :, None].expand(-1, -1, heads // shared, -1, -1).flatten(2, 3)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scaling)
    else:  # no fused kernel has caps or sinks, and the CPU's bfloat16 one loses to plain matmuls
        harmless = _SMALL_SCORE / scaling if L == 1 else 0
        scores = _products(queries.flatten(0, 1), keys.flatten(0, 1).mT, harmless).view(B, heads, L, -1)
        if softcap is not None:
            scores, scaling = torch.tanh(scores * (scaling / softcap)), softcap
        scores = torch.add(attention_mask, scores, alpha=scaling)
        weights = scores.softmax(-1)
        if s_aux is not None:
            weights = weights * torch.sigmoid(scores.logsumexp(-1, keepdim=True) - s_aux[:, None, None])
        mixed = torch.bmm(weights.to(dtype).view(B * shared, -1, keys.shape[2]), values.flatten(0, 1))
    return mixed.reshape(B, heads, L, -1).transpose(1, 2).contiguous(), None


def _products(queries: Tensor, keys: Tensor, harmless: float) -> Tensor:
    """A bfloat16 matmul rounds its sums, so a second one gives what the first rounded away. On a CPU that is skipped
    while no row's top product passes `harmless`."""
    if queries.dtype == torch.float32:
        return torch.bmm(queries, keys)
    with torch.no_grad():
        rounded = torch.bmm(queries, keys)
    products = rounded.float()
    if harmless and queries.is_cpu and products.amax(-1).abs_().max() < harmless:
        return products
    return products.add_(torch.baddbmm(rounded, queries, keys, beta=-1))


transformers.AttentionInterface.register(NAME, attend)
transformers.AttentionMaskInterface.register(NAME, eager_mask)
