"""The fine-tuning loss: weighted cross-entropy on replies, never on prompts."""

import numpy as np
import torch
from torch.nn import functional

from stylescope.corpus.traces import Spool
from stylescope.corpus.training import Losses, Objective, batch_at, padded


class ReplyLoss(Objective):
    watched = "cross_entropy"  # per token and unweighted, where the loss swings with a batch's lengths and weights

    def __init__(self, model: torch.nn.Module, examples: Spool, batch_size: int, seed: int, autocast: bool) -> None:
        """`examples` are {"prompt": ids, "reply": ids, "weight"}. With `autocast`, products run in bfloat16."""
        super().__init__()
        self.model, self.examples, self.batch_size, self.seed = model, examples, batch_size, seed
        self.autocast = autocast
        # What a batch's weighted tokens come to on average. Dividing by each batch's own would cancel the weights.
        self.tokens = batch_size * float(np.mean([row["weight"] * len(row["reply"]) for row in examples]))

    def forward(self, step: int, part: int, parts: int) -> Losses:
        batch = [self.examples[index] for index in batch_at(step, self.batch_size, len(self.examples), self.seed)]
        batch.sort(key=lambda row: len(row["prompt"]) + len(row["reply"]))  # like lengths together: less padding
        rows = batch[part * len(batch) // parts : (part + 1) * len(batch) // parts]
        rows = rows or [{**batch[0], "weight": 0.0}]  # every process must take part in the backward pass
        device = next(self.model.parameters()).device
        ids = padded([row["prompt"] + row["reply"][:-1] for row in rows], 0, device)
        first = min(len(row["prompt"]) for row in rows)
        targets = padded([[-100] * (len(row["prompt"]) - first) + row["reply"] for row in rows], -100, device)
        with torch.autocast(device.type, torch.bfloat16, enabled=self.autocast):
            logits = self.model(ids, use_cache=False, logits_to_keep=targets.shape[1]).logits
        losses = functional.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none")
        weights = losses.new_tensor([row["weight"] for row in rows])
        sums = losses.view_as(targets).sum(1)
        return {
            "loss": sums @ weights / self.tokens,
            "cross_entropy": sums[weights > 0].sum() / sum(len(row["reply"]) for row in batch),
        }
