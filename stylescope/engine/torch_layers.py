"""Stand-ins for parts of a transformers block: the same sums, in either precision, with less work between."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_ONEDNN = torch.ops.mkldnn
_UPCAST = 2**22  # values of a weight at a time: larger buffers are mapped afresh, page by page, at every call


class Linear(torch.nn.Module):
    """Computes in its input's precision. On an x86 CPU, the weight is laid out for oneDNN once, not at every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None, also_float32: bool) -> None:
        super().__init__()
        weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.onednn = (
            weight.is_cpu
            and torch.backends.cpu.get_cpu_capability().startswith("AVX")
            and torch.backends.mkldnn.is_available()
            and (weight.dtype == torch.float32 or _ONEDNN._is_mkldnn_bf16_supported())
        )
        self.weight = _ONEDNN._reorder_linear_weight(weight, 256) if self.onednn else weight
        self.plain: Tensor = weight if also_float32 and weight.dtype != torch.float32 else None

    def forward(self, x: Tensor, activation: tuple[str, str] = ("none", ""), times: Tensor | None = None) -> Tensor:
        """`activation` and `times` are for oneDNN, which applies them while the result is still in registers."""
        if x.dtype == self.weight.dtype:
            return self._multiply(x, self.weight, self.bias, activation, times)
        size, parts = _UPCAST // x.shape[-1], []
        for start in range(0, len(self.plain), size):
            rows = slice(start, start + size)
            bias = None if self.bias is None else self.bias[rows].float()
            factor = None if times is None else times[..., rows].contiguous()
            parts.append(self._multiply(x, self.plain[rows].float(), bias, activation, factor))
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]

    __call__ = forward  # skips the hook machinery, which a decode step would enter hundreds of times

    def _multiply(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, activation: tuple[str, str], times: Tensor | None
    ) -> Tensor:
        if not self.onednn:
            return functional.linear(x, weight, bias)
        if times is not None:
            return _ONEDNN._linear_pointwise.binary(x, times, weight, bias, "mul")
        return _ONEDNN._linear_pointwise.default(x, weight, bias, activation[0], [], activation[1])


def join_projections(attention: Any, also_float32: bool) -> None:
    """Make queries, keys and values in one matmul, when the block asks for the first of them."""
    parts = attention.q_proj, attention.k_proj, attention.v_proj
    bias = None if parts[0].bias is None else torch.cat([part.bias for part in parts])
    joined = Linear(torch.cat([part.weight for part in parts]), bias, also_float32)
    sizes = [part.out_features for part in parts]
    waiting: list[Tensor] = []

    def queries(x: Tensor) -> Tensor:
        waiting[:] = joined(x).split_with_sizes(sizes, -1)
        return waiting.pop(0)

    del attention.q_proj, attention.k_proj, attention.v_proj
    attention.q_proj = queries
    attention.k_proj = attention.v_proj = lambda x: waiting.pop(0)


class GatedMLP(torch.nn.Module):
    """`down(activation(gate(x)) * up(x))` in three oneDNN calls."""

    _ACTIVATIONS = {"SiLUActivation": ("swish", ""), "GELUTanh": ("gelu", "tanh")}

    def __init__(self, mlp: Any, activation: tuple[str, str]) -> None:
        super().__init__()
        self.parts, self.activation = (mlp.gate_proj, mlp.up_proj, mlp.down_proj), activation

    @classmethod
    def fuse(cls, mlp: Any) -> Any:
        activation = cls._ACTIVATIONS.get(type(mlp.act_fn).__name__)
        return cls(mlp, activation) if activation and mlp.up_proj.onednn else mlp

    def forward(self, x: Tensor) -> Tensor:
        gate, up, down = self.parts
        return down(up(x, times=gate(x, self.activation)))

    __call__ = forward


class InputNorm(torch.nn.Module):
    """An RMS norm that reads the float32 residual stream and hands on `dtype`."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.dtype = torch.float32
        self.epsilon = getattr(norm, "eps", None) or norm.variance_epsilon
        # A large constant normalises to ones, so this reads off the scale, be it `weight` or Gemma's `1 + weight`.
        self.scale = norm(torch.full_like(norm.weight, 2.0**20, dtype=torch.float32)).detach()

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return functional.rms_norm(x, self.scale.shape, self.scale, self.epsilon).to(self.dtype)
        # On the CPU, `rms_norm` makes twice as many passes over x.
        norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        return (x * norm.square_().div_(x.shape[-1]).add_(self.epsilon).rsqrt_()).mul_(self.scale).to(self.dtype)

    __call__ = forward
