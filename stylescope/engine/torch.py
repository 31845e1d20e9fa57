"""The PyTorch backend: transformers' own blocks, on CUDA or the CPU."""

import gc
import math
import os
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
from stylescope.engine.torch_attention import Attention
from stylescope.engine.torch_layers import GatedMLP, Linear, Norm

_UPCAST = 2**20  # values of the unembedding at a time: the whole of it in float32 would take gigabytes

# oneDNN and PyTorch each keep a compiled kernel for the last 1,024 shapes, which comes to a gigabyte in a long run.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "64")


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
        transformers.logging.disable_progress_bar()
        model, loading = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=self.dtype,
            attn_implementation="eager",  # it is replaced below, so a config's choice need not be installed
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
        )
        if missing := loading["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError(f"the weights lack {min(missing)}")
        decoder = model.get_decoder().requires_grad_(False)
        unembedding = model.get_output_embeddings().to(self._device).weight.detach()
        self._head = Linear(unembedding, None)
        self._unembedding: Tensor = None if self.dtype == torch.float32 else unembedding  # to be upcast
        decoder.to(self._device)
        self._embedding, self._rotary = decoder.embed_tokens.weight, decoder.rotary_emb
        self._norm, self._blocks = Norm(decoder.norm), list(decoder.layers)
        for index, block in enumerate(self._blocks):
            if self.architecture.is_recurrent(index):
                _replace_linears(block.linear_attn)
                block.linear_attn.conv1d.float()
            else:
                turns = self._turns(self.put(np.zeros((1, 1), int)), self.architecture.layer_types[index])
                block.self_attn = Attention(block.self_attn, 2 * turns.shape[-1])
            block.mlp = GatedMLP.fuse(_replace_linears(block.mlp))
            for name in self.architecture.input_norms:
                setattr(block, name, Norm(getattr(block, name)))

    def release(self) -> None:
        self._blocks, self._head, self._embedding, self._unembedding = [], None, None, None  # type: ignore[assignment]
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

    def block(self, index: int, x: Tensor, step: Step, state: BlockState, dtypes: list[Any]) -> Tensor:
        architecture, block = self.architecture, self._blocks[index]
        for name, dtype in zip(architecture.input_norms, dtypes, strict=True):
            if (norm := getattr(block, name)).dtype != dtype:  # setting is slow on a module
                norm.dtype = dtype
        if architecture.is_recurrent(index):
            return block.forward(x, position_embeddings=None, cache=_Recurrence(state, step.rows))
        key = kind, dtype = architecture.layer_types[index], dtypes[0]
        if key not in step.shared:
            step.shared[key] = self._turns(step.positions, kind), self._bias(step, index, state, dtype)
        turns, bias = step.shared[key]
        return block.forward(x, position_embeddings=turns, attention_mask=(step, state, bias))

    def head(self, x: Tensor, dtype: Any) -> Tensor:
        self._norm.dtype = dtype
        if dtype == self.dtype:
            return self._head(self._norm(x))
        # The residuals act as the weight, so that they are laid out once, and no piece of the unembedding is.
        residuals = Linear(self._norm(x), None)
        logits, size = self.zeros((len(x), len(self._unembedding)), dtype), _UPCAST // x.shape[1]
        for part, piece in zip(logits.split(size, 1), self._unembedding.split(size), strict=True):
            part.copy_(residuals(piece.float()).T)
        return logits

    def _turns(self, positions: Tensor, kind: str) -> Tensor:
        """The rotary embedding as complex numbers [B, 1, L, pairs of channels]."""
        like, model_type = self.zeros((1,), torch.float32), self.architecture.model_type
        if model_type.startswith("qwen3_5"):  # time, height and width, which are the same for text
            positions = positions.expand(3, -1, -1)
        by_kind = model_type.startswith("gemma3")  # one base for sliding blocks, another for global ones
        cos, sin = self._rotary(like, positions, kind) if by_kind else self._rotary(like, positions)
        return torch.complex(cos.chunk(2, -1)[0], sin.chunk(2, -1)[0])[:, None]

    def _bias(self, step: Step, index: int, state: BlockState, dtype: Any) -> Tensor:
        """[B or 1, 1, 1, L, columns], to add to the scores."""
        # oneDNN compiles a kernel for each shape and copies a slice, so a decode step gives it the whole cache.
        whole = self.device == "cpu" and dtype == torch.bfloat16 and step.width == 1
        columns = state.columns if whole else step.end
        mask = step.mask(self.architecture.window(index), columns)
        return self.zeros(mask.shape, dtype).masked_fill_(~mask, -torch.inf)[:, None]


def _replace_linears(module: Any) -> Any:
    for name, child in module.named_children():
        if isinstance(child, torch.nn.Linear):
            setattr(module, name, Linear(child.weight, child.bias))
    return module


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
