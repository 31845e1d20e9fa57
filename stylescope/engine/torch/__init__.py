"""The PyTorch backend: transformers runs the model, on CUDA, Apple's MPS or the CPU."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from stylescope import launch
from stylescope.engine import backend
from stylescope.engine.architecture import Architecture
from stylescope.engine.backend import wrap
from stylescope.engine.files import Weights
from stylescope.engine.torch import kernels
from stylescope.engine.torch.cache import Cache
from stylescope.engine.torch.network import adapted_layers, find_blocks, load_network, quiet

# oneDNN and PyTorch each keep a compiled kernel for the last 1,024 shapes, which comes to a gigabyte in a long run.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "64")
# Not cuDNN's, which plans each new shape, and a decode step always has one.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Backend(backend.Backend):
    name = "torch"
    xp = torch
    library = "transformers"
    packages = ("torch",)
    has_kernels = True

    def __init__(self, architecture: Architecture, dtype: str) -> None:
        super().__init__(architecture)
        if torch.cuda.is_available():
            self._device = torch.device("cuda", launch.local_rank() % torch.cuda.device_count())
            self.memory = torch.cuda.get_device_properties(self._device).total_memory
            self.device_name = torch.cuda.get_device_name(self._device)
            fast_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        elif torch.backends.mps.is_available():
            self._device, self.memory, fast_bfloat16 = torch.device("mps"), torch.mps.recommended_max_memory(), True
            self.device_name = torch.backends.mps.get_name()
        else:
            self._device, self.memory = torch.device("cpu"), psutil.virtual_memory().total
            self.device_name = torch.cpu.get_capabilities().get("cpu_name", "CPU")
            fast_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
        self.device = self._device.type
        self.dtype_name = dtype if dtype != "auto" else "bfloat16" if fast_bfloat16 else "float32"
        self.dtype = getattr(torch, self.dtype_name)

    def load(self, weights: Weights, trust_remote_code: bool) -> None:
        network = load_network(self.architecture, weights, self.dtype, trust_remote_code)
        self._in_place = False  # whether even a single text's cache is written in place
        self.network = network.requires_grad_(False).to(self._device)
        self._cache_name = "cache_params" if "cache_params" in signature(network.forward).parameters else "cache"
        blocks = find_blocks(network, self.n_blocks)
        children = (child for block in blocks for child in block.named_children())
        parts = {part: name for name, part in children if any(weight.ndim > 1 for weight in part.parameters())}
        inside = {module for block in blocks for module in block.modules()}
        outside = [module for module in network.modules() if module not in inside]
        parts |= {module: "" for module in outside if isinstance(module, nn.Linear)}  # the head, above all

        in_parts = {weight for part in parts for weight in part.parameters()}
        for weight in network.parameters():
            if weight.ndim < 2 and weight not in in_parts:  # such as norms, which read the residual stream
                weight.data = weight.data.float()
        for module in network.modules():
            if kernels.is_linear(module):
                kernels.replace_call(module, kernels.Linear(module))
        for layer, down, up in adapted_layers(blocks, weights.adapter):
            wrap(layer, "__call__", partial(_with_adapter, down.to(self._device), up.to(self._device)))
        for part, name in parts.items():
            others = [w for module in part.modules() if not kernels.is_linear(module) for w in module.parameters(False)]
            # Linear layers upcast themselves, but a part with other matrices may read their weights too.
            widened = part.parameters() if any(weight.ndim > 1 for weight in others) else others
            if narrow := [weight for weight in widened if weight.dtype == torch.bfloat16]:
                wrap(part, "__call__", partial(_widened, narrow))
            self._wrap_part(part, name)
        # Positions and masks are made in the embedding's precision.
        wrap(network.get_input_embeddings(), "__call__", lambda run, *args: run(*args).float())
        self._wrap_blocks(blocks)

    def use_kernels(self) -> None:
        kernels.install(self.network)
        self._in_place = Cache.can_hold(self.network.config)

    def release(self) -> None:
        self.network, self.blocks = None, ()
        gc.collect()
        if self.device != "cpu":
            getattr(torch, self.device).empty_cache()

    def library_generator(self, weights: Weights, trust_remote_code: bool) -> Callable[[list[int], int], list[int]]:
        network = load_network(self.architecture, weights, self.dtype, trust_remote_code).to(self._device)
        if network._supports_sdpa and not getattr(network.config, "attn_logit_softcapping", None):
            network.set_attn_implementation("sdpa")

        def reply(prompt: list[int], length: int) -> list[int]:
            with quiet():
                ids = network.generate(self.put(np.array([prompt])), max_new_tokens=length, min_new_tokens=length)
            return ids[0, len(prompt) :].tolist()

        return reply

    def copy_weights(self, source: Path, target: Path, additions: dict[str, np.ndarray]) -> None:
        tensors = safetensors.torch.load_file(source)
        for name, addition in additions.items():
            tensors[name] = (tensors[name] + torch.from_numpy(addition)).to(tensors[name].dtype)
        safetensors.torch.save_file(tensors, target, {"format": "pt"})

    def memory_used(self) -> int:
        if self.device == "cpu":
            return psutil.Process().memory_info().rss
        return torch.cuda.max_memory_allocated() if self.device == "cuda" else torch.mps.driver_allocated_memory()

    def new_cache(self, rows: int | None) -> Cache:
        return Cache.empty(self.network.config, rows) if rows or self._in_place else Cache(None, np.zeros(1, int))

    def _call(self, tokens: Tensor, cache: Cache | None, logits: bool) -> Tensor:
        with torch.inference_mode(not self.differentiating):
            return self._run(tokens, cache, logits)

    def _gradient(self, loss: Callable[[Tensor], Tensor], at: Tensor) -> Tensor:
        # Detached, a saved weight stays as it was used when `_widened` puts the narrow one back.
        with torch.inference_mode(False), torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved):
            return torch.autograd.grad(loss(at.requires_grad_()), at)[0]

    def _run(self, tokens: Tensor, cache: Cache | None, logits: bool) -> Tensor:
        # Given a number of places, some families would run their late blocks on just those.
        places = torch.arange(tokens.shape[1] - logits, tokens.shape[1], device=self._device)
        if cache is None:
            return self.network(tokens, use_cache=False, logits_to_keep=places).logits
        inputs = cache.inputs(tokens) | {self._cache_name: cache.inner}
        outputs = self.network(tokens, **inputs, use_cache=True, logits_to_keep=places)
        cache.inner = outputs.get(self._cache_name, cache.inner)
        return outputs.logits

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with sdpa_kernel(_ATTENTION_KERNELS):
                yield
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or any(
                sign in str(error) for sign in ("DefaultCPUAllocator", "out of memory")
            ):
                raise MemoryError from None
            raise

    def put(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._device, non_blocking=self.device == "cuda")

    def get(self, array: Tensor) -> np.ndarray:
        return array.cpu().numpy()

    def argmax(self, array: Tensor) -> Tensor:
        return array.max(-1).indices  # several times as fast as `argmax` on the CPU

    def largest(self, array: Tensor, count: int) -> Tensor:
        return array.topk(count, sorted=False).indices

    def cast(self, array: Tensor, dtype: Any) -> Tensor:
        return array if array.dtype == dtype else array.to(dtype)

    def launch(self, arrays: Iterable[Tensor]) -> None:
        """PyTorch starts each operation as it is called."""


def _with_adapter(down: Tensor, up: Tensor, run: Callable, x: Tensor) -> Tensor:
    return (run(x) + x.float() @ down @ up).to(x.dtype)


def _widened(weights: list[nn.Parameter], run: Callable, x: Tensor, *args: Any, **options: Any) -> Any:
    """PyTorch does not mix precisions in a matmul, so a part's weights are float32 while its input is."""
    if x.dtype != torch.float32:
        return run(x, *args, **options)
    kept = [weight.data for weight in weights]
    try:
        with torch.inference_mode(False):
            for weight in weights:
                weight.data = weight.data.float()
        return run(x, *args, **options)
    finally:
        for weight, data in zip(weights, kept, strict=True):
            weight.data = data
