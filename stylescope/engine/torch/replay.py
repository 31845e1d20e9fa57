"""Decode steps as a CUDA graph. A GPU runs a step several times as fast as Python can ask for it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from stylescope.engine.backend import Step
from stylescope.engine.torch.cache import Cache

_LEAST_STEPS = 256  # that one recording serves; it costs about as much as ten


class Replay:
    """Stands for `step`, whose outputs then last only until the next call."""

    def __init__(self, step: Step, cache: Cache) -> None:
        self.step, self.cache, self.steps_left = step, cache, 0

    def __call__(self, tokens: Tensor) -> Any:
        if self.steps_left:
            self.tokens.copy_(tokens)
            self.graph.replay()
            outputs = self.outputs
        else:
            outputs = self._run_and_record(tokens)
        self.steps_left -= 1
        self.cache.count_fixed_step()
        return outputs

    def _run_and_record(self, tokens: Tensor) -> Any:
        self.steps_left = max(_LEAST_STEPS, self.cache.width // 2)
        self.cache.fix(self.steps_left, tokens.device)
        self.tokens, self.graph = tokens.clone(), torch.cuda.CUDAGraph()
        with _refusing_to_wait():  # such a step cannot be recorded, and a failed recording would spoil later work
            outputs = self._step()
        # Not `torch.cuda.graph`, which first frees all cached memory.
        with torch.cuda.stream(_recording_stream(tokens.device)):
            self.graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.outputs = self._step()
            finally:
                self.graph.capture_end()
        return outputs

    def _step(self) -> Any:
        outputs = self.step(self.tokens)
        self.cache.move_fixed_places()
        return outputs


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """Always the same one, since cuBLAS keeps a workspace for each."""
    return torch.cuda.Stream(device)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Raises where the host would wait for the GPU, as some routers of experts do."""
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
