"""Every wording on every task: the prompts of a sweep or a comparison, and where a run keeps each one's row.

It stands apart from `prompts/`, which plans and analyses such runs, because sliders read them too.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from stylescope.inputs import Style, Task
from stylescope.inputs.banks import PLACEBO
from stylescope.inputs.chats import Message
from stylescope.store import content_key, read_json, write_json

DESIGN = "design.json"
CAPTURES = "cells"  # the stage with each prompt's residuals and reply


@dataclass(frozen=True)
class Grid:
    styles: list[Style]  # the unstyled condition first
    tasks: list[Task]
    reply_tasks: list[int]  # the tasks that get a reply as well as a capture
    silent: list[int] = field(default_factory=list)  # the styles that get no reply on any task
    repeats: int = 0  # tasks left out because they repeat another
    place: str = "before"  # where the wording goes

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_json(folder / DESIGN)
        styles, tasks = [Style(**row) for row in saved["styles"]], [Task(**row) for row in saved["tasks"]]
        return cls(styles, tasks, saved["reply_tasks"], saved["silent"], saved["repeats"], saved.get("place", "before"))

    def save(self, path: Path) -> None:
        saved = asdict(self)
        for task in saved["tasks"]:
            if not task["history"]:
                del task["history"]
        write_json(path, saved)

    @property
    def placebos(self) -> list[int]:
        return [index for index, style in enumerate(self.styles) if style.cluster == PLACEBO]

    def prompt(self, task: int, style: int) -> str | list[Message]:
        return self.tasks[task].prompt(self.styles[style].text, self.place)

    def reply_caps(self, max_new_tokens: int) -> np.ndarray:
        """[tasks, styles]: each prompt's longest reply, which is 0 where it gets none."""
        caps = np.zeros((len(self.tasks), len(self.styles)), int)
        caps[self.reply_tasks] = max_new_tokens
        caps[:, self.silent] = 0
        return caps

    def row_keys(self, max_new_tokens: int) -> np.ndarray:
        """[tasks, styles]. A key depends on content alone, so a row outlives any change to ids, order or other rows."""
        caps = self.reply_caps(max_new_tokens)
        keys = [content_key(self.prompt(*place), int(cap)) for place, cap in np.ndenumerate(caps)]
        return np.array(keys, object).reshape(caps.shape)
