"""The sliders that a server offers: those that it was given, and those made in its playground, which it keeps."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from platformdirs import user_data_path

from stylescope.engine.model import Model
from stylescope.errors import StylescopeError
from stylescope.serve.protocol import Refusal
from stylescope.sliders.slider import SUFFIX, Slider, load_slider


class Shelf:
    def __init__(self, model: Model, files: Sequence[Path], folder: Path | None = None) -> None:
        self.folder = (folder or user_data_path("stylescope") / "sliders").expanduser()
        self.sliders: dict[str, Slider] = {}  # replaced, never changed, since two threads use it
        self.skipped: list[str] = []  # why a file in the folder is not offered
        for file in files:
            if file.stem in self.sliders:
                raise StylescopeError(f"two sliders are named {file.stem}; rename one of the files")
            self.sliders[file.stem] = load_slider(file)
            self.sliders[file.stem].vectors_for(model)
        given = {file.resolve() for file in files}
        for file in sorted(file for file in self.folder.glob(f"[!.]*{SUFFIX}") if file.resolve() not in given):
            try:
                if (slider := load_slider(file)).revision == model.identity["revision"]:
                    if file.stem in self.sliders:
                        raise StylescopeError(f"{file} has the name of a slider that was given; rename it")
                    self.sliders[file.stem] = slider
            except StylescopeError as error:
                self.skipped.append(str(error))

    def mix(self, strengths: Mapping[str, float]) -> Slider | None:
        if unknown := sorted(strengths.keys() - self.sliders.keys()):
            known = ", ".join(self.sliders) or "none"
            raise Refusal(400, f"there is no slider {unknown[0][:80]!r}; there are: {known}", param="sliders")
        parts = [strengths[name] * self.sliders[name] for name in sorted(strengths) if strengths[name]]
        return sum(parts[1:], parts[0]) if parts else None

    def add(self, words: str, slider: Slider) -> str:
        """Save it under a new name made of `words`, and return the name."""
        stem = name = re.sub(r"[\W_]+", "-", words.casefold())[:40].strip("-") or "slider"
        copy = 1
        while name in self.sliders or (self.folder / f"{name}{SUFFIX}").exists():
            name = f"{stem}-{(copy := copy + 1)}"
        slider.save(self.folder / f"{name}{SUFFIX}")
        self.sliders = self.sliders | {name: slider}
        return name
