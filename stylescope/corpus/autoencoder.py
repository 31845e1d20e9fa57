"""The content/style autoencoder and its six losses."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stylescope import launch
from stylescope.corpus.features import WIDTH, Arrays, Encoder, first_pooled, head, project
from stylescope.corpus.settings import FitSettings
from stylescope.corpus.training import Losses, Objective, batch_at, cross_entropies, padded

PREFIX_TOKENS = 8
_TEMPERATURE = 0.07
_INPUT_DROPOUT = 0.2

Tokenise = Callable[[Sequence[int]], list[list[int]]]  # trace numbers -> their token ids


def code_losses(content: Tensor, style: Tensor) -> Losses:
    """The five terms that need no decoder. Both arguments are [2 x pairs, WIDTH], with a pair's rows adjacent."""
    c, z = functional.normalize(content), functional.normalize(style)
    similarity = c[::2] @ c[1::2].T / _TEMPERATURE
    own = torch.arange(len(similarity), device=c.device)
    covariance = style.T.cov()
    variances = covariance.diagonal()
    return {
        "content": (functional.cross_entropy(similarity, own) + functional.cross_entropy(similarity.T, own)) / 2,
        "orthogonality": (c * z).sum(1).square().mean(),
        "variance": (1 - (variances + 1e-4).sqrt()).relu().mean(),
        # A mean, where VICReg divides the sum by WIDTH only: that would spread a few styles over all 256 directions.
        "covariance": (covariance.square().sum() - variances.square().sum()) / (WIDTH * (WIDTH - 1)),
        "diversity": (z[::2] * z[1::2]).sum(1).relu().mean(),
    }


class FrozenInputs(torch.nn.Module):
    """The heads' inputs, computed once."""

    def __init__(self, inputs: np.ndarray) -> None:
        super().__init__()
        self.inputs = inputs

    def forward(self, traces: np.ndarray, device: torch.device) -> Tensor:
        return torch.tensor(self.inputs[traces], device=device)


class LiveInputs(torch.nn.Module):
    """The heads' inputs from an encoder that is being trained. Each process of a launch encodes its share."""

    def __init__(
        self, model: Any, encoder: Encoder, projection: Arrays, tokens: Tokenise, counted: Callable[..., np.ndarray]
    ) -> None:
        super().__init__()
        self.model, self.encoder, self.projection = model, encoder, projection
        self.tokens, self.counted = tokens, counted

    def forward(self, traces: np.ndarray, device: torch.device) -> Tensor:
        own = np.arange(len(traces))[launch.rank() :: launch.world_size()]
        pooled = torch.zeros(len(traces), len(self.encoder.blocks), self.encoder.model.hidden_size, device=device)
        for row, ids in zip(own, self.tokens(traces[own].tolist()), strict=True):
            # Recomputed in the backward pass, so memory holds one trace's activations at a time.
            read = torch.tensor([ids[: self.encoder.most_tokens]], device=device)
            pooled[row] = torch.utils.checkpoint.checkpoint(self._pool, read, first_pooled(ids), use_reentrant=False)
        if launch.world_size() > 1:
            pooled = _SumOverProcesses.apply(pooled)
        projection = {name: torch.as_tensor(array, device=device) for name, array in self.projection.items()}
        return project(projection, pooled, torch.tensor(self.counted(traces), device=device))

    def _pool(self, ids: Tensor, start: int) -> Tensor:
        states = self.model(ids, output_hidden_states=True, use_cache=False, logits_to_keep=1).hidden_states
        return torch.stack([states[block + 1][0, start:].float().mean(0) for block in self.encoder.blocks])


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Tensor) -> Tensor:
        total = x.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    backward = forward


class Decoder(torch.nn.Module):
    """A language model that writes a trace's first tokens after a prefix made from its content and style."""

    def __init__(self, model: Any, opening: list[int], tokens: Tokenise, most_tokens: int) -> None:
        super().__init__()
        self.model, self.opening, self.tokens, self.most_tokens = model, opening, tokens, most_tokens
        embeddings = model.get_input_embeddings()
        self.to_prefix = torch.nn.Linear(2 * WIDTH, PREFIX_TOKENS * embeddings.embedding_dim)
        self.scale = embeddings(torch.arange(min(1000, embeddings.num_embeddings))).detach().float().std().item()

    def forward(self, codes: Tensor, traces: np.ndarray, own: slice) -> Tensor:
        """The share of the traces' mean token cross-entropy that comes from the rows `own`."""
        tokens = [ids[: self.most_tokens] for ids in self.tokens(traces.tolist())]
        total, share = sum(map(len, tokens)), 1.0
        if not tokens[own]:  # more processes than traces: each must still take part in the backward pass
            own, share = slice(1), 0.0
        targets = padded(tokens[own], -100, codes.device)
        embed = self.model.get_input_embeddings()
        opening, text = embed(targets.new_tensor([self.opening] * len(targets))), embed(targets[:, :-1].clamp(min=0))
        prefix = self.scale * self.to_prefix(codes[own]).unflatten(1, (PREFIX_TOKENS, -1))
        embedded = torch.cat([opening, prefix.to(text.dtype), text], 1)
        return share * cross_entropies(self.model, targets, inputs_embeds=embedded).sum() / total


class Autoencoder(Objective):
    def __init__(
        self,
        heads: Arrays,
        inputs: torch.nn.Module,
        decoder: Decoder | None,
        answers: Sequence[np.ndarray],
        settings: FitSettings,
    ) -> None:
        """`answers` holds the trace numbers of each training question that has two or more."""
        super().__init__()
        self.heads = torch.nn.ParameterDict({name: torch.tensor(array) for name, array in heads.items()})
        self.inputs, self.decoder, self.answers, self.settings = inputs, decoder, answers, settings

    def forward(self, step: int, part: int, parts: int) -> Losses:
        settings = self.settings
        random = np.random.default_rng([settings.seed, 2, step])
        drawn = batch_at(step, min(settings.pairs, len(self.answers)), len(self.answers), settings.seed)
        # A question drawn twice, at the turn of an epoch, would be its own negative.
        questions = dict.fromkeys(drawn)
        traces = np.concatenate([random.choice(self.answers[question], 2, replace=False) for question in questions])
        x = self.inputs(traces, self.heads["style_in"].device)
        x = x * x.new_tensor(random.random(x.shape) >= _INPUT_DROPOUT) / (1 - _INPUT_DROPOUT)
        content, style = head(self.heads, "content", x), head(self.heads, "style", x)
        # These terms compare the whole batch and cost little, so every part computes them.
        losses = {name: loss / parts for name, loss in code_losses(content, style).items()}
        if self.decoder is not None:
            first = slice(settings.reconstruct_traces)
            codes = torch.cat([content, style], 1)
            losses["reconstruction"] = self.decoder(codes[first], traces[first], slice(part, None, parts))
        return {"loss": sum(settings.loss_weights[name] * loss for name, loss in losses.items()), **losses}
