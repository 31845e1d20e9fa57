"""Which ways of going faster give a model's own answers on this machine. The self-check decides, once."""

import math
from dataclasses import dataclass, replace
from typing import Any

from stylescope.engine.backend import NOWHERE, Backend, Precise
from stylescope.engine.plan import LEAST_SAVING
from stylescope.engine.prefill import Prefill


@dataclass(frozen=True)
class Speedups:
    batches: bool = True
    prefixes: bool = True  # the start that several prompts share is computed once
    kernels: bool = True  # our own attention, norms and weight layout, on PyTorch
    always: Precise = NOWHERE  # bfloat16 would spoil the text here
    capture: Precise = NOWHERE  # and here too, the small differences between prompts

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Speedups:
        always, capture = (Precise(*map(tuple, saved[name])) for name in ("always", "capture"))
        return replace(cls(**saved), always=always, capture=capture)

    def prefill(
        self, backend: Backend, batch_tokens: int, rows: int, capture: bool = False, depth: int | None = None
    ) -> Prefill:
        least_saving = LEAST_SAVING if self.prefixes else math.inf
        return Prefill(backend, batch_tokens, rows > 1, least_saving, self.capture if capture else self.always, depth)
