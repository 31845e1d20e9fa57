"""A run's cells, read back with no model. A cell is one prompt: a style and a task."""

from pathlib import Path
from typing import Any

import numpy as np

from stylescope.errors import StylescopeError
from stylescope.prompts.design import Design
from stylescope.prompts.placebo import against
from stylescope.store import RunFolder, content_key, read_json

DESIGN = "design.json"
CELLS = "cells"


class Cells:
    """Keys depend on content alone, so a cell outlives any change to ids, order or the other cells."""

    def __init__(self, run: RunFolder, design: Design) -> None:
        self.run, self.design = run, design
        self.cap: int = run.settings["max_new_tokens"]
        self.reply_tasks = design.reply_tasks if self.cap else []
        self.tokens = np.zeros((len(design.tasks), len(design.styles)), int)  # the longest reply of each cell
        self.tokens[self.reply_tasks] = self.cap
        self.tokens[:, design.silent] = 0
        keys = [content_key(design.prompt(*cell), int(tokens)) for cell, tokens in np.ndenumerate(self.tokens)]
        self.keys = np.array(keys, object).reshape(self.tokens.shape)
        self.rows = run.rows(CELLS)
        # Names the whole design, for the stages whose every row depends on every cell.
        self.fingerprint = content_key(keys, list(design.clusters.values()), list(design.categories.values()))

    @classmethod
    def open(cls, folder: str | Path) -> "Cells":
        run = RunFolder.open(folder, "sweep", "compare")
        return cls(run, Design.from_saved(read_json(run.path / DESIGN)))

    @property
    def n_blocks(self) -> int:
        return self.rows.array("residuals", [self.keys[0, 0]]).shape[1]

    def residuals(self, block: int) -> np.ndarray:
        """[tasks, styles, hidden]"""
        return self.rows.array("residuals", list(self.keys.flat), block).reshape(*self.keys.shape, -1)

    def replies(self) -> dict[tuple[int, int], dict[str, Any]]:
        """`text`, `n_tokens` and `truncated` by (task, style), style by style."""
        cells = [(int(task), int(style)) for style, task in np.argwhere(self.tokens.T)]
        return dict(zip(cells, self.rows.records([self.keys[cell] for cell in cells]), strict=True))

    def mean_effects(self, block: int) -> tuple[np.ndarray, np.ndarray]:
        """[groups, hidden] twice: against the mean of all conditions, and against the mean placebo."""
        means, weights = self.residuals(block).mean(0, dtype=np.float64), self.design.weights
        return weights @ (means - means.mean(0)), against(weights, self.design.placebos) @ means


def style_effect(folder: str | Path, style_id: str, block: int) -> np.ndarray:
    """A wording's mean effect against the placebos at one block of a saved run: [hidden]."""
    cells = Cells.open(folder)
    ids, n_blocks = [style.id for style in cells.design.styles], cells.n_blocks
    if style_id not in ids:
        raise StylescopeError(f"{folder} has no style {style_id!r}; name one of {', '.join(ids)}")
    if not -n_blocks <= block < n_blocks:
        raise StylescopeError(f"{folder} has no block {block}; name one from 0 to {n_blocks - 1}")
    return cells.mean_effects(block % n_blocks)[1][ids.index(style_id)].astype(np.float32)
