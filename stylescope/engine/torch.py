"""The PyTorch backend: transformers' own blocks, on CUDA or the CPU."""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from stylescope import launch
from stylescope.engine.architecture import Architecture
from stylescope.engine.cache import BlockState, Step
from stylescope.engine.torch_layers import GatedMLP, InputNorm, Linear, join_projections


class Backend:
    name = "torch"
    xp = torch

    def __init__(self, architecture: Architecture, dtype: str) -> None:
        self.architecture = architecture
        if torch.cuda.is_available():
            self.device, self._device = "cuda", torch.device("cuda", launch.local_rank() % torch.cuda.device_count())
            self.memory = torch.cuda.get_device_properties(self._device).total_memory
            fast_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            self.device, self._device = "cpu", torch.device("cpu")
            self.memory = psutil.virtual_memory().total
            fast_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
        self.dtype_name = dtype if dtype != "auto" else "bfloat16" if fast_bfloat16 else "float32"
        self.dtype = getattr(torch, self.dtype_name)

    def load(self, folder: Path, trust_remote_code: bool) -> None:
        transformers.AttentionInterface.register("stylescope", _attend)
        transformers.logging.disable_progress_bar()
        model, loading = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=self.dtype,
            attn_implementation="stylescope",
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
        )
        if missing := loading["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError(f"the weights lack {min(missing)}")
        decoder = model.get_decoder().requires_grad_(False)
        self._head = Linear(model.get_output_embeddings().to(self._device).weight, None, also_float32=True)
        decoder.to(self._device)
        self._embedding, self._rotary = decoder.embed_tokens.weight, decoder.rotary_emb
        self._norm, self._blocks = InputNorm(decoder.norm), list(decoder.layers)
        for index, block in enumerate(self._blocks):
            also_float32 = self.architecture.needs_float32(index)
            if not self.architecture.is_recurrent(index):
                join_projections(block.self_attn, also_float32)
            for module in list(block.modules()):
                for name, child in module.named_children():
                    if isinstance(child, torch.nn.Linear):
                        setattr(module, name, Linear(child.weight, child.bias, also_float32))
                    elif isinstance(child, torch.nn.Conv1d):
                        child.float()
            for name in self.architecture.input_norms:
                setattr(block, name, InputNorm(getattr(block, name)))
            block.mlp = GatedMLP.fuse(block.mlp)

    def release(self) -> None:
        self._blocks, self._head, self._embedding = [], None, None  # type: ignore[assignment]
        gc.collect()
        torch.cuda.empty_cache()

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with torch.inference_mode():
                yield
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
                raise MemoryError from None
            raise

    def put(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._device, non_blocking=True)

    def get(self, array: Tensor) -> np.ndarray:
        return array.cpu().numpy()

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Tensor:
        if self.device == "cuda" or math.prod(shape) * dtype.itemsize < 2**22:
            return torch.zeros(shape, dtype=dtype, device=self._device)
        # From this size NumPy asks for huge pages, already zeroed, which spares a cache most of its page faults.
        return torch.from_numpy(np.zeros(shape, f"i{dtype.itemsize}")).view(dtype)

    def argmax(self, array: Tensor) -> Tensor:
        return array.max(-1).indices  # several times as fast as `argmax` on the CPU

    def cast(self, array: Tensor, dtype: Any) -> Tensor:
        return array.to(dtype)

    def launch(self, arrays: list[Tensor]) -> None:
        """PyTorch starts each operation as it is called."""

    def embed(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self._embedding).float()

    def block(self, index: int, x: Tensor, step: Step, state: BlockState, dtype: Any) -> Tensor:
        architecture, block = self.architecture, self._blocks[index]
        for name in architecture.input_norms:
            getattr(block, name).dtype = dtype
        if architecture.is_recurrent(index):
            return block.forward(x, position_embeddings=None, cache=_Recurrence(state, step.rows))
        kind = architecture.layer_types[index]
        if (kind, dtype) not in step.shared:
            step.shared[kind, dtype] = self._angles(step, kind, dtype), self._bias(step, index, state, dtype)
        angles, bias = step.shared[kind, dtype]
        # transformers hands the mask to `_attend` untouched, so it can carry the cache too.
        return block.forward(x, position_embeddings=angles, attention_mask=(step, state, bias))

    def head(self, x: Tensor, dtype: Any) -> Tensor:
        self._norm.dtype = dtype
        return self._head(self._norm(x))

    def _angles(self, step: Step, kind: str, dtype: Any) -> tuple[Tensor, Tensor]:
        like, model_type = self.zeros((1,), dtype), self.architecture.model_type
        if model_type.startswith("gemma3"):  # one base for sliding blocks, another for global ones
            return self._rotary(like, step.positions, kind)
        if model_type.startswith("qwen3_5"):  # time, height and width, which are the same for text
            return self._rotary(like, step.positions.expand(3, -1, -1))
        return self._rotary(like, step.positions)

    def _bias(self, step: Step, index: int, state: BlockState, dtype: Any) -> Tensor:
        """[B or 1, 1, 1, L, columns], to add to the scores."""
        columns = step.end
        if self.device == "cpu" and dtype == torch.bfloat16 and step.width == 1:
            # oneDNN compiles a kernel for each shape and copies a slice, so it is given few shapes, and the whole
            # cache once most of it is in use.
            columns = -(-columns // 16) * 16
            columns = columns if columns < 0.6 * state.columns else state.columns
        mask = step.mask(self.architecture.window(index), columns)
        return self.zeros(mask.shape, dtype).masked_fill_(~mask, -torch.inf)[:, None]


def _attend(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, context: tuple, scaling: float, **options: Any
) -> tuple[Tensor, None]:
    step, state, bias = context
    keys, values = step.append(state, keys, values, bias.shape[-1])
    (B, H, L, size), (_, shared, S, _) = queries.shape, keys.shape
    # The heads that share keys become one longer row of queries, so keys are read once and never repeated.
    queries, cap = queries.reshape(B, shared, -1, size), options.get("softcap")
    # No fused kernel has Gemma 2's soft-cap, and the CPU's bfloat16 one loses to matmuls on one token or on many.
    if cap or (queries.is_cpu and queries.dtype == torch.bfloat16 and (L == 1 or S >= 200)):
        scores = (queries @ keys.mT).view(B, shared, -1, L, S)
        if cap:
            scores = torch.tanh(scores.float() * (scaling / cap)).mul_(cap).add_(bias)
        elif L == 1:
            torch.add(bias, scores, alpha=scaling, out=scores)
        else:
            # Rounded scores would be a capture's largest error. Made again less their maximum, those that count are
            # near zero, where bfloat16 is fine.
            torch.sub(bias, scores.add_(bias).amax(-1, keepdim=True), out=scores)
            scores.view(B * shared, -1, S).baddbmm_(queries.flatten(0, 1), keys.flatten(0, 1).mT).mul_(scaling)
        mixed = scores.softmax(-1).to(values.dtype).view(B, shared, -1, S) @ values
    else:
        bias = bias.expand(-1, -1, H // shared, -1, -1).flatten(2, 3)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, bias, scale=scaling)
    return mixed.reshape(B, H, L, size).transpose(1, 2), None


class _Recurrence:
    """The part of transformers' cache that a Qwen3.5 recurrent block calls."""

    def __init__(self, state: BlockState, rows: int) -> None:
        self.state = state
        kept: list[Any] = [array[:rows] for array in state.arrays] or [None, None]
        self.tail, self.memory = kept

    def get_recurrent_state(self, block: int, state_idx: int) -> Tensor | None:
        return self.memory

    def get_recurrent_states_to_keep(self, block: int) -> int:
        return 0

    def get_conv_state(self, block: int, state_idx: int) -> None:
        """None sends every step through `update_conv_state`."""

    def update_conv_state(self, new: Tensor, block: int, state_idx: int, conv_kernel_size: int) -> Tensor:
        keep = conv_kernel_size - 1
        inputs = functional.pad(new, (keep, 0)) if self.tail is None else torch.cat([self.tail, new], -1)
        self.tail = inputs[..., -keep:]
        return inputs

    def update_recurrent_state(self, memory: Tensor, block: int) -> None:
        self.state.arrays = [self.tail, memory]
