"""A block's attention on the engine's cache, with the library's weights and far fewer passes over the data."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from stylescope.engine.torch_layers import Linear, Norm


class Attention(torch.nn.Module):
    """Queries, keys and values come from one matmul. Rotary embeddings turn channel i with channel i + half; stored
    side by side, such a pair is a complex number and the turn is one product. No score depends on channels' order."""

    def __init__(self, attention: Any, rotated: int) -> None:
        """The first `rotated` channels of a head get rotary embeddings."""
        super().__init__()
        config, size = attention.config, attention.head_dim
        self.size, self.rotated, self.scaling = size, rotated, attention.scaling
        self.cap = attention.attn_logit_softcapping if config.model_type == "gemma2" else None
        self.heads, self.shared = config.num_attention_heads, config.num_key_value_heads
        order = [*torch.arange(rotated).view(2, -1).T.flatten().tolist(), *range(rotated, size)]

        def joined(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            queries, keys = queries.unflatten(0, (self.heads, -1)), keys.unflatten(0, (self.shared, -1))
            gates = queries[:, size:]  # only Qwen3.5 has any
            return torch.cat([*(part.flatten(0, 1) for part in (queries[:, order], keys[:, order], gates)), values])

        parts = attention.q_proj, attention.k_proj, attention.v_proj
        bias = None if parts[0].bias is None else joined(*(part.bias for part in parts))
        self.project = Linear(joined(*(part.weight for part in parts)), bias)
        self.output = Linear(attention.o_proj.weight, attention.o_proj.bias)
        self.counts = [self.heads + self.shared, parts[0].out_features // size - self.heads, self.shared]
        self.norm = None
        if hasattr(attention, "q_norm"):
            self.norm = Norm(attention.q_norm)
            scales = [self.norm.scale] * self.heads + [Norm(attention.k_norm).scale] * self.shared
            self.norm.scale = torch.stack(scales)[:, None, order]

    def forward(
        self, hidden_states: Tensor, position_embeddings: Tensor, attention_mask: tuple, **_: Any
    ) -> tuple[Tensor, None]:
        """The block hands on what it was given: the turns [B, 1, L, rotated / 2], and the cache with the bias."""
        (B, L, _), dtype = hidden_states.shape, hidden_states.dtype  # type: ignore[assignment]
        step, state, bias = attention_mask
        heads = self.project(hidden_states).view(B, L, -1, self.size).transpose(1, 2)
        turned, gates, values = heads.split_with_sizes(self.counts, 1)
        turned = turned.to(torch.float32, memory_format=torch.contiguous_format)
        turned = self.norm(turned) if self.norm else turned
        turned[..., : self.rotated].view(torch.complex64).mul_(position_embeddings)
        queries, keys = turned.split_with_sizes([self.heads, self.shared], 1)
        keys, values = step.append(state, keys.to(dtype), values, bias.shape[-1])
        # The heads that share keys become one longer row of queries, so keys are read once and never repeated.
        queries = queries.to(dtype).reshape(B, self.shared, -1, self.size)
        mixed = self._mix(queries, keys, values, bias).reshape(B, -1, L, self.size)
        if self.counts[1]:
            mixed = mixed * gates.sigmoid()
        return self.output(mixed.transpose(1, 2).reshape(B, L, -1)), None

    __call__ = forward

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        B, (L, S) = len(queries), bias.shape[-2:]
        # No fused kernel has Gemma 2's soft-cap, and the CPU's bfloat16 one loses to plain matmuls.
        if not (self.cap or (queries.is_cpu and queries.dtype == torch.bfloat16)):
            bias = bias.expand(-1, -1, self.heads // self.shared, -1, -1).flatten(2, 3)
            return functional.scaled_dot_product_attention(queries, keys, values, bias, scale=self.scaling)
        queries, keys, values = queries.flatten(0, 1), keys.flatten(0, 1).mT, values.flatten(0, 1)
        by_row, by_head = (B, self.shared, self.heads // self.shared, L, -1), (len(queries), -1, S)
        if self.cap:
            scores = torch.bmm(queries, keys).view(by_row).float()
            scores = scores.mul_(self.scaling / self.cap).tanh_().mul_(self.cap).add_(bias)
        elif L == 1:
            scores = torch.add(bias, torch.bmm(queries, keys).view(by_row), alpha=self.scaling)
        else:
            # Rounded scores would be a capture's largest error. Most heads attend most to the first token, so less
            # its score, those that count are near zero, where bfloat16 is fine.
            scores = bias - torch.bmm(queries, keys[..., :1]).view(by_row)
            scores.view(by_head).baddbmm_(queries, keys, beta=self.scaling, alpha=self.scaling)
        return torch.bmm(scores.view(by_head).softmax(-1).to(values.dtype), values)
