"""The fine-tuning loss: weighted cross-entropy on replies, never on prompts."""

import numpy as np
import torch

from stylescope.corpus.training import Losses, Objective, batch_at, cross_entropies, padded
from stylescope.inputs.spool import Spool


class ReplyLoss(Objective):
    watched = "cross_entropy"  # per token and unweighted, where the loss swings with a batch's lengths and weights

    def __init__(
        self, model: torch.nn.Module, examples: Spool, batch_size: int, seed: int, autocast: bool, labelled: bool
    ) -> None:
        """`examples` are {"prompt": ids, "reply": ids, "weight"}. With `autocast`, products run in bfloat16."""
        super().__init__()
        self.model, self.examples, self.batch_size, self.seed = model, examples, batch_size, seed
        self.autocast = autocast
        weights, lengths = np.array([(row["weight"], len(row["reply"])) for row in examples]).T
        # A label decides a reply's first few tokens, and the rest follow from the text so far. Among them it is lost,
        # so the opening is given as much weight again as a whole reply. Weighting by place moves no optimum.
        opening = labelled / np.arange(1, lengths.max() + 1) ** 2 / (np.pi**2 / 6)
        self.emphasis = 1 + np.average(lengths, weights=weights) * opening  # [longest reply]
        # What a batch's weighted tokens come to on average. Dividing by each batch's own would cancel the weights.
        self.tokens = batch_size * float(np.mean(weights * self.emphasis.cumsum()[lengths.astype(int) - 1]))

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
            losses = cross_entropies(self.model, targets, input_ids=ids)
        weights = torch.zeros_like(losses)
        by_token = np.concatenate([row["weight"] * self.emphasis[: len(row["reply"])] for row in rows])
        weights[targets != -100] = losses.new_tensor(by_token)
        return {
            "loss": (losses * weights).sum() / self.tokens,
            "cross_entropy": (losses * (weights > 0)).sum() / sum(len(row["reply"]) for row in batch),
        }
