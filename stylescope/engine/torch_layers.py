"""Stand-ins for parts of a transformers block: the same sums, in either precision, with less work between."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_ONEDNN = torch.ops.mkldnn


class Linear(torch.nn.Module):
    """Computes in its input's precision. On an x86 CPU, the weight is laid out for oneDNN once, not at every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.onednn = (
            weight.is_cpu
            and torch.backends.cpu.get_cpu_capability().startswith("AVX")
            and torch.backends.mkldnn.is_available()
            and (weight.dtype == torch.float32 or _ONEDNN._is_mkldnn_bf16_supported())
        )
        self.weights = {weight.dtype: (self._laid_out(weight.detach()), None if bias is None else bias.detach())}

    def forward(self, x: Tensor, activation: tuple[str, str] = ("none", ""), times: Tensor | None = None) -> Tensor:
        """`activation` and `times` are for oneDNN, which applies them while the result is still in registers."""
        weight, bias = self.weights.get(x.dtype) or self._upcast()
        if not self.onednn:
            return functional.linear(x, weight, bias)
        if times is not None:
            return _ONEDNN._linear_pointwise.binary(x, times, weight, bias, "mul")
        return _ONEDNN._linear_pointwise.default(x, weight, bias, activation[0], [], activation[1])

    __call__ = forward  # skips the hook machinery, which a decode step would enter hundreds of times

    def _laid_out(self, weight: Tensor) -> Tensor:
        return _ONEDNN._reorder_linear_weight(weight, 256) if self.onednn else weight

    def _upcast(self) -> tuple[Tensor, Tensor | None]:
        weight, bias = self.weights[torch.bfloat16]
        wide = self._laid_out(weight.to_dense().float()), None if bias is None else bias.float()
        if self.onednn:  # laying out is slow, where a GPU casts in no time and has less memory
            self.weights[torch.float32] = wide
        return wide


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


class Norm(torch.nn.Module):
    """An RMS norm that reads float32, such as the residual stream, and hands on `dtype`."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.dtype, self.size = torch.float32, len(norm.weight)
        self.epsilon = getattr(norm, "eps", None) or norm.variance_epsilon
        # A large constant normalises to ones, so this reads off the scale, be it `weight` or Gemma's `1 + weight`.
        self.scale = norm(torch.full_like(norm.weight, 2.0**20, dtype=torch.float32)).detach()
        if self.scale.is_cpu:  # where x is divided by its length, not by its root mean square
            self.scale *= self.size**0.5
        self._least_length = torch.tensor((self.size * self.epsilon) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:
            return functional.rms_norm(x, (self.size,), eps=self.epsilon).mul_(self.scale).to(self.dtype)
        # On the CPU, `rms_norm` makes twice as many passes over x.
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot_(self._least_length)
        return (x / length).mul_(self.scale).to(self.dtype)

    __call__ = forward
