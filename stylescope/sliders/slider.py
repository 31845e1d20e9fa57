"""A slider: a vector for each block of one model. Sliders scale and add, and each is kept in one small file."""

import json
import re
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from stylescope.errors import StylescopeError
from stylescope.records import MISSING, Interval, plain
from stylescope.store import write_bytes
lazy from stylescope.engine.model import Model

SUFFIX = ".safetensors"
MAX_STRENGTH = 100.0
_MARK = "stylescope.revision"  # in the header of every vector that we write
_TENSOR = re.compile(r"(direction|opposite)\.(\d{1,3})")


@dataclass(frozen=True, eq=False)
class Slider:
    """Strength 1 is the effect of its source. `0.5 * pirate + brief` is a slider too."""

    vectors: np.ndarray = field(repr=False)  # [blocks, hidden], added to each block's output at every token
    model: str  # its name, or its folder
    revision: str = field(repr=False)
    model_type: str = field(repr=False)
    source: str  # what it was made from, in words
    opposite: np.ndarray | None = field(default=None, repr=False)  # at strength -1, if that is not just the reverse
    kept: Interval = MISSING  # the share of its wording's effect that it has, on tasks that it was not fitted to
    fluent: tuple[float, float] | None = None  # the strengths between which replies stayed fluent and on the task

    __array_ufunc__ = None  # so that a NumPy number times a slider is a slider

    @classmethod
    def of(cls, model: Model, vectors: np.ndarray, source: str) -> Slider:
        return cls(vectors, model.name, model.identity["revision"], model.model_type, source)

    def __mul__(self, strength: float) -> Slider:
        if not isinstance(strength, Real):
            return NotImplemented
        check_strength(strength)
        if strength == 1:
            return self
        ends = [self.vectors, self._other_end()][:: 1 if strength >= 0 else -1]
        vectors, opposite = (np.float32(abs(strength)) * end for end in ends)
        low, high = sorted(end / strength for end in self.fluent) if self.fluent and strength else (0, 0)
        return replace(
            self,
            vectors=vectors,
            opposite=None if self.opposite is None else opposite,
            source=f"{strength:g} x ({self.source})",
            kept=MISSING,
            fluent=(low, high) if high > low else None,
        )

    __rmul__ = __mul__

    def __neg__(self) -> Slider:
        return -1 * self

    def __add__(self, other: Slider | int) -> Slider:
        if not isinstance(other, Slider):
            return self if other == 0 else NotImplemented  # `sum` starts from 0
        if other.revision != self.revision:
            raise StylescopeError(f"sliders for {self.model} and for other weights, {other.model}, cannot be added")
        two_ended = self.opposite is not None or other.opposite is not None
        opposite = _added(self._other_end(), other._other_end()) if two_ended else None
        source = f"{self.source} + {other.source}"
        return Slider(_added(self.vectors, other.vectors), self.model, self.revision, self.model_type, source, opposite)

    __radd__ = __add__

    def __sub__(self, other: Slider) -> Slider:
        return self + -other

    def vectors_for(self, model: Model) -> np.ndarray:
        """[blocks, hidden]. Any model but its own is refused."""
        check_revision(f"the slider from {self.source[:80]}", self.model, self.revision, model)
        return _added(self.vectors, np.zeros((model.n_blocks, model.hidden_size), np.float32))

    def describe(self) -> str:
        sentences = []
        if np.isfinite(self.kept.estimate):
            whose = "the wording's" if self.opposite is None else "the weaker end's"
            sentences.append(
                f"It has {self.kept.clip(0, 1).text('.0%')} of {whose} effect, on tasks that it was not fitted to."
            )
        if self.fluent:
            low, high = self.fluent
            span = f"from strength {low:g} to {high:g}" if high > low else "at no strength that was tried"
            sentences.append(f"Replies stayed fluent and on the task {span}.")
        return " ".join(sentences)

    def tensors(self, both_ends: bool = False) -> dict[str, np.ndarray]:
        """As llama.cpp names them; it knows only one end."""
        opposite = _named("opposite", self.opposite) if both_ends and self.opposite is not None else {}
        return _named("direction", self.vectors) | opposite

    def about(self) -> dict[str, str]:
        return {
            "stylescope.model": self.model,
            _MARK: self.revision,
            "stylescope.model_type": self.model_type,
            "stylescope.label": self.source,
            "stylescope.kept": json.dumps(plain(list(self.kept))),
            "stylescope.fluent": json.dumps(plain(self.fluent)),
        }

    def save(self, path: str | Path) -> None:
        """It replaces another slider or vector of that name, and no other file."""
        check_target(path := Path(path).expanduser(), SUFFIX)
        write_bytes(path, safetensors.numpy.save(self.tensors(both_ends=True), self.about()))

    def _other_end(self) -> np.ndarray:
        return -self.vectors if self.opposite is None else self.opposite


def load_slider(path: str | Path) -> Slider:
    """From a file that `slider`, `export` or `Slider.save` wrote."""
    path = Path(path).expanduser()
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = {key.removeprefix("stylescope."): value for key, value in (file.metadata() or {}).items()}
            model, revision, source = about["model"], about["revision"], about["label"]
            ends: dict[str, dict[int, np.ndarray]] = {}
            for name in file.keys():  # noqa: SIM118 - it is no dict
                end, block = _TENSOR.findall(name)[0]
                ends.setdefault(end, {})[int(block)] = file.get_tensor(name)
        vectors, opposite = _stacked(ends["direction"]), _stacked(ends["opposite"]) if "opposite" in ends else None
        kept, fluent = json.loads(about.get("kept", "null")), json.loads(about.get("fluent", "null"))
    except FileNotFoundError:
        raise StylescopeError(f"{path} does not exist; name a file that `stylescope slider` made") from None
    except OSError, safetensors.SafetensorError, LookupError, ValueError, TypeError:
        raise StylescopeError(f"{path} is not a slider, or is damaged; make it with `stylescope slider`") from None
    share = Interval(*np.array(kept, float).tolist()) if kept else MISSING
    return Slider(
        vectors, model, revision, about.get("model_type", ""), source, opposite, share, fluent and tuple(fluent)
    )


def check_strength(strength: float) -> None:
    if not abs(strength) <= MAX_STRENGTH:
        raise StylescopeError(f"the strength is {strength}; try one from -1 to 1, and the most is {MAX_STRENGTH:g}")


def check_revision(what: str, name: str, revision: str, model: Model) -> None:
    if model.identity["revision"] != revision:
        raise StylescopeError(
            f"{what} is from another model, {name} (revision {revision[:8]}), and means nothing in {model.name} "
            f"({model.identity['revision'][:8]}); use that model, or make it again with this one"
        )


def check_target(path: Path, *suffixes: str) -> None:
    """Models have the same suffixes as vectors, and a slip of tab completion must not replace one."""
    if path.suffix.lower() not in suffixes:
        raise StylescopeError(f"{path.name} names no format; end the name in {' or '.join(suffixes)}")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(2**21)
        if start and _MARK.encode() not in start:
            raise StylescopeError(f"{path} exists and is not a steering vector; name another file")


def _named(end: str, vectors: np.ndarray) -> dict[str, np.ndarray]:
    blocks = np.flatnonzero(vectors.any(1)).tolist() or [len(vectors) - 1]
    return {f"{end}.{block}": vectors[block] for block in blocks}


def _stacked(by_block: dict[int, np.ndarray]) -> np.ndarray:
    nothing = np.zeros_like(by_block[max(by_block)])
    vectors = np.array([by_block.get(block, nothing) for block in range(max(by_block) + 1)], np.float32)
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise ValueError("not vectors")
    return vectors


def _added(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A file leaves out blocks that get nothing, so one may have fewer."""
    blocks = max(len(one), len(other))
    return sum((np.pad(part, ((0, blocks - len(part)), (0, 0))) for part in (one, other)), np.zeros(1, np.float32))
