"""The residuals and replies that a sweep or a comparison saved, read back with no model."""

from pathlib import Path
from typing import Any

import numpy as np

from stylescope.grid import CAPTURES
from stylescope.prompts.design import Design
from stylescope.prompts.placebo import against
from stylescope.store import RunFolder, content_key


class Captures:
    def __init__(self, run: RunFolder, design: Design) -> None:
        self.run, self.design = run, design
        self.cap: int = run.settings["max_new_tokens"]
        self.reply_tasks = design.reply_tasks if self.cap else []
        self.reply_caps, self.keys = design.reply_caps(self.cap), design.row_keys(self.cap)  # [tasks, styles]
        self.rows = run.rows(CAPTURES)
        # Names the whole design, for the stages whose every row depends on every prompt.
        groups = list(design.clusters.values()), list(design.categories.values())
        self.fingerprint = content_key(list(self.keys.flat), *groups)

    @classmethod
    def open(cls, folder: str | Path) -> Captures:
        run = RunFolder.open(folder, "sweep", "compare")
        return cls(run, Design.load(run.path))

    @property
    def n_blocks(self) -> int:
        return self.rows.array("residuals", [self.keys[0, 0]]).shape[1]

    def residuals(self, block: int) -> np.ndarray:
        """[tasks, styles, hidden]"""
        return self.rows.array("residuals", list(self.keys.flat), block).reshape(*self.keys.shape, -1)

    def replies(self) -> dict[tuple[int, int], dict[str, Any]]:
        """`text`, `n_tokens` and `truncated` by (task, style), style by style."""
        places = [(int(task), int(style)) for style, task in np.argwhere(self.reply_caps.T)]
        return dict(zip(places, self.rows.records([self.keys[place] for place in places]), strict=True))

    def mean_effects(self, block: int) -> tuple[np.ndarray, np.ndarray]:
        """[groups, hidden] twice: against the mean of all conditions, and against the mean placebo."""
        means, weights = self.residuals(block).mean(0, dtype=np.float64), self.design.weights
        return weights @ (means - means.mean(0)), against(weights, self.design.baselines) @ means
