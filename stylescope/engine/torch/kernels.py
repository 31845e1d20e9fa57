"""Faster sums for common layers on a CPU. Each takes the place of one module's call."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from stylescope.engine.torch import attention

_ONEDNN = torch.ops.mkldnn  # PyTorch's compiler calls these; they are not a public interface
_UPCAST = 2**20  # values of a weight at a time: a whole unembedding in float32 would take gigabytes
_ACTIVATIONS = {"SiLUActivation": ("swish", ""), "SiLU": ("swish", ""), "GELUTanh": ("gelu", "tanh")}


class Linear:
    """A linear layer's call, which computes in its input's precision."""

    def __init__(self, layer: nn.Linear) -> None:
        self.layer, self.weight, self.bias = layer, layer.weight.data, None if layer.bias is None else layer.bias.data
        self.laid_out: _LaidOut | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if not x.numel():
            return x.new_empty(*x.shape[:-1], len(self.weight))
        if x.requires_grad and torch.is_grad_enabled():
            return _Frozen.apply(x, self)
        if x.dtype != self.weight.dtype:
            return self._in_float32(x.float()).to(x.dtype)
        return self.laid_out.product(self, x) if self.laid_out else functional.linear(x, self.weight, self.bias)

    def _in_float32(self, x: Tensor) -> Tensor:
        multiply = _matmul if self.laid_out else functional.linear
        pieces = self.weight.split(max(1, _UPCAST // self.weight.shape[1]))
        wide = torch.empty_like(pieces[0], dtype=torch.float32)  # used again, as fresh memory is slow to touch
        products = [multiply(x, wide[: len(piece)].copy_(piece)) for piece in pieces]
        y = products[0] if len(products) == 1 else torch.cat(products, -1)
        return y if self.bias is None else y.add_(self.bias)


class _Frozen(torch.autograd.Function):
    """The gradient through a `Linear`, whose kernels have none. It needs the weight alone, so no input is kept."""

    @staticmethod
    def forward(context: Any, x: Tensor, linear: Linear) -> Tensor:
        context.linear = linear
        return linear(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        linear = context.linear
        weight = linear.laid_out.plain(linear) if linear.laid_out else linear.weight
        return (gradient.to(weight.dtype) @ weight).to(gradient.dtype), None


class _LaidOut:
    """Weights in oneDNN's layout, which it would otherwise make at every call. Layers that read the same input, as
    queries, keys and values do, share one matmul."""

    def __init__(self, linears: Sequence[Linear], embedding: Tensor) -> None:
        self.linears, self.sizes = linears, [len(linear.weight) for linear in linears]
        joined = torch.cat([linear.weight for linear in linears]) if linears[1:] else linears[0].weight
        self.weight = _ONEDNN._reorder_linear_weight(joined, 256)
        biases = [one.weight.new_zeros(len(one.weight)) if one.bias is None else one.bias for one in linears]
        self.bias = torch.cat(biases) if any(linear.bias is not None for linear in linears) else None
        self._input: Tensor | None = None
        self._unclaimed: dict[Linear, Tensor] = {}  # products of that input
        for linear in linears:
            linear.laid_out = self
            # bfloat16 weights stay, mapped from their file, to be upcast. NaN shows the self-check any other use.
            if linear.weight.dtype == torch.float32 and linear.layer.weight is not embedding:
                linear.weight = linear.layer.weight.data = torch.tensor(torch.nan).expand(linear.weight.shape)

    def product(self, linear: Linear, x: Tensor) -> Tensor:
        if len(self.linears) == 1:
            return _matmul(x, self.weight, self.bias)
        if x is not self._input or linear not in self._unclaimed:
            products = _matmul(x, self.weight, self.bias).split_with_sizes(self.sizes, -1)
            self._input, self._unclaimed = x, dict(zip(self.linears, products, strict=True))
        product = self._unclaimed.pop(linear)
        self._input = x if self._unclaimed else None
        return product

    def plain(self, linear: Linear) -> Tensor:
        if linear.weight.stride(0):  # it was kept
            return linear.weight
        return self.weight.to_dense().split_with_sizes(self.sizes)[self.linears.index(linear)]


def is_linear(module: Any) -> bool:
    """Some routers are a `Linear` that does more."""
    return type(module).forward is nn.Linear.forward


def replace_call(module: Any, call: Callable) -> None:
    """Also skips PyTorch's hook machinery, which a decode step would enter hundreds of times."""
    module.__class__ = type(type(module).__name__, (type(module),), {"__call__": staticmethod(call)})
    module.kernel = call


@torch.no_grad()
def install(network: Any) -> None:
    attention.use(network)
    if network.device.type != "cpu":
        return
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        _lay_out(network)
    for module in network.modules():
        if type(module).__name__.endswith("RMSNorm") and len(getattr(module, "weight", ())):
            if norm := _tested(module, _norm, module.weight.shape[-1], torch.float32, 1e-5):
                replace_call(module, norm)
        elif hasattr(module, "q_proj"):
            module.forward = partial(_with_narrow_turns, module.forward)
        elif {"gate_proj", "up_proj", "down_proj", "act_fn"} == set(dict(module.named_children())):
            mlp = _tested(module, _gated_mlp, module.up_proj.in_features, module.up_proj.weight.dtype, 0.03)
            module.forward = mlp or module.forward


def _lay_out(network: Any) -> None:
    for module in network.modules():
        linears = {name: child.kernel for name, child in module.named_children() if is_linear(child)}
        together = [linears.pop(name) for name in ("q_proj", "k_proj", "v_proj") if name in linears]
        for group in [together, *([linear] for linear in linears.values())]:
            if group and (group[0].weight.dtype == torch.float32 or _ONEDNN._is_mkldnn_bf16_supported()):
                _LaidOut(group, network.get_input_embeddings().weight)


def _matmul(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _ONEDNN._linear_pointwise.default(x, weight, bias, "none", [], "")


def _tested(module: Any, make: Callable, size: int, dtype: torch.dtype, tolerance: float) -> Callable | None:
    """What `make` gives for the module, if the two agree on a test."""
    noise = torch.randn(1, 2, size, generator=torch.Generator().manual_seed(0))
    x = (noise * torch.tensor([[1.0], [8.0]])).to(dtype)  # the larger one would meet any clamp
    with suppress(AttributeError, TypeError, RuntimeError):  # it is another kind of module than it looks
        faster, expected = make(module), module.forward(x)
        if faster and ((faster(x) - expected).norm(dim=-1) <= tolerance * expected.norm(dim=-1)).all():
            return faster
    return None


def _norm(norm: Any) -> Callable:
    """Half the passes over x that the library, or `rms_norm`, makes on a CPU."""
    size, epsilon = norm.weight.shape[-1], getattr(norm, "eps", None) or norm.variance_epsilon
    # A large constant normalises to ones, so this reads off the scale, be it `weight` or Gemma's `1 + weight`.
    scale = norm(torch.full((size,), 2.0**20)) * size**0.5
    least_length = torch.tensor((size * epsilon) ** 0.5)

    def forward(x: Tensor) -> Tensor:
        if x.requires_grad:
            return norm.forward(x)
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32).hypot_(least_length)
        normed = (x / length).mul_(scale)
        return normed if x.dtype == torch.float32 else normed.to(x.dtype)

    return forward


def _gated_mlp(mlp: Any) -> Callable | None:
    """oneDNN applies the activation and the gate while a result is still in registers."""
    activation, plain, down = _ACTIVATIONS.get(type(mlp.act_fn).__name__), mlp.forward, mlp.down_proj
    gate, up = (layer.kernel.laid_out for layer in (mlp.gate_proj, mlp.up_proj))
    adapted = any(type(layer).__call__ is not layer.kernel for layer in (mlp.gate_proj, mlp.up_proj))
    if not activation or not gate or adapted:
        return None

    def forward(x: Tensor) -> Tensor:
        if x.dtype != gate.weight.dtype or x.requires_grad:
            return plain(x)
        gates = _ONEDNN._linear_pointwise.default(x, gate.weight, gate.bias, activation[0], [], activation[1])
        return down(_ONEDNN._linear_pointwise.binary(x, gates, up.weight, up.bias, "mul"))

    return forward


def _with_narrow_turns(forward: Callable, x: Tensor, *args: Any, **options: Any) -> Any:
    """Rotary embeddings in attention's own precision, as in the library; float32 ones would cost twice the passes."""
    turns = options.get("position_embeddings")
    if isinstance(turns, tuple) and x.dtype != torch.float32:
        options["position_embeddings"] = tuple(part.to(x.dtype) for part in turns)
    return forward(x, *args, **options)
