"""Batched transformers: sorted by length, fused attention, hooks on the blocks, only the last position unembedded."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
import transformers

from peers import TEMPERATURE, TOP_P, by_length


class Peer:
    name = "transformers"

    def __init__(self, folder: Path, dtype: str, stops: set[int]) -> None:
        transformers.logging.disable_progress_bar()
        self.device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(self.device)
        self.model.generation_config = transformers.GenerationConfig(eos_token_id=sorted(stops), pad_token_id=0)
        self.blocks, self.stops = self.model.get_decoder().layers, stops

    @torch.inference_mode()
    def capture(self, prompts: list[list[int]], size: int) -> np.ndarray:
        found, taps = {}, []
        with ExitStack() as hooks:
            for block in self.blocks:
                hooks.enter_context(block.register_forward_hook(lambda _, __, x: taps.append(x[last])))
            for rows in by_length(prompts, size):
                # Padding on the right needs no mask, which lets attention use its causal kernel.
                ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(prompts[row]) for row in rows], batch_first=True)
                last = torch.arange(len(rows)), torch.tensor([len(prompts[row]) - 1 for row in rows])
                taps.clear()
                normed = self.model.get_decoder()(ids.to(self.device), use_cache=False).last_hidden_state
                self.model.lm_head(normed[last]).float().cpu()
                found.update(zip(rows, torch.stack(taps, 1).float().cpu().numpy(), strict=True))
        return np.stack([found[row] for row in range(len(prompts))])

    def generate(self, prompts: list[list[int]], size: int, tokens: int, **sampling: object) -> list[list[int]]:
        found = {}
        for rows in by_length(prompts, size):
            width = len(prompts[rows[-1]])
            ids = torch.tensor([[0] * (width - len(prompts[row])) + prompts[row] for row in rows], device=self.device)
            mask = torch.tensor([[at >= width - len(prompts[row]) for at in range(width)] for row in rows]).to(ids)
            new = self.model.generate(ids, attention_mask=mask, max_new_tokens=tokens, **sampling)[:, width:]
            for row, reply in zip(rows, new.tolist(), strict=True):
                found[row] = reply[: next((at for at, token in enumerate(reply) if token in self.stops), None)]
        return [found[row] for row in range(len(prompts))]

    def steer(self, prompts: list[list[int]], size: int, tokens: int, push: np.ndarray) -> list[list[int]]:
        vector = torch.tensor(push).to(self.device, self.model.dtype)

        def add(_: object, __: object, x: torch.Tensor) -> None:
            x[:, -1] += vector

        with self.blocks[-2].register_forward_hook(add):
            return self.generate(prompts, size, tokens)

    def cloud(self, prompts: list[list[int]], size: int, tokens: int) -> tuple[list[list[int]], list[np.ndarray]]:
        """Pools while decoding, which spares the peer the paper's second pass."""
        replies, pooled, taps = [], [], []
        with self.blocks[-2].register_forward_hook(lambda _, __, x: taps.append(x[:, -1])):
            for start in range(0, len(prompts), size):
                taps.clear()
                batch = self.generate(
                    prompts[start : start + size],
                    size,
                    tokens + 1,  # the last token is pooled only once it has been fed back
                    do_sample=True,
                    temperature=TEMPERATURE,
                    top_p=TOP_P,
                    top_k=0,
                )
                states = torch.stack(taps, 1)[:, 1:].float().cpu().numpy()
                replies += [reply[:tokens] for reply in batch]
                pooled += [
                    state[: len(reply)].sum(0) / max(len(reply[:tokens]), 1)
                    for state, reply in zip(states, batch, strict=True)
                ]
        return replies, pooled
