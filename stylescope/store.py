"""Run folders: a manifest that pins the settings, and keyed rows saved in atomic, checksummed parts.

with RunFolder.start(out, "sweep", {**model.identity, "max_new_tokens": 128}) as run:
    rows = run.fill("replies", keys, compute, batch_size=256)  # computes only the keys that are missing
rows = RunFolder.open(out, "sweep").rows("replies")            # later, with no model
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from filelock import FileLock, Timeout

from stylescope import launch
from stylescope.errors import StylescopeError
from stylescope.progress import progress_bar
from stylescope.records import plain

FORMAT = 1
MANIFEST = "run.json"
PARTIAL = ".partial-"  # starts the name of whatever is still being written
_LOCK = ".lock"
_PACKAGES = ("stylescope", "numpy", "transformers", "torch", "mlx", "mlx-lm")
# Settings that only say where a model came from, and the setting that stands for its weights.
_FINGERPRINT_OF = {"model": "revision", "commit": "revision", "judge": "judge_revision"}
_MODEL_OF = {"revision": "model", "judge_revision": "judge"}

# For a batch of keys: one JSON record each, and named arrays whose first axis follows the keys.
Batch = tuple[list[Any], dict[str, np.ndarray]]


def content_key(*values: Any) -> str:
    """A row's key, made from everything that decides its contents."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to; it takes the place of `path` whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())  # some disks report that they are full only now
        partial.replace(path)
    except OSError as error:
        if error.errno:  # a failed write names no file
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(data)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(plain(value), allow_nan=False).encode())


def write_lines(path: Path, records: Iterable[Any]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        raise StylescopeError(f"{path} is missing or damaged; run the command that made it again") from None


class Rows:
    """The saved rows of one stage. A part is named for its checksum, and a damaged one counts as missing.

    A part is checked when one of its rows is first asked for, so a few rows of a large run are quick to read.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._places: dict[str, tuple[Path, int]] = {}
        self._indexed: set[Path] = set()
        self._checked: set[Path] = set()
        self._records: tuple[Path | None, list[Any]] = (None, [])
        self.refresh()

    def __contains__(self, key: str) -> bool:
        while key in self._places and (part := self._places[key][0]) not in self._checked:
            if checksum(part) == part.stem:
                self._checked.add(part)
            else:  # another part may hold the same rows
                others = sorted(self._indexed - {part})
                self._places, self._indexed = {}, set()
                self._index_saved(others)
        return key in self._places

    def refresh(self) -> None:
        self._index_saved(sorted(set(self.folder.glob("[!.]*.safetensors")) - self._indexed))

    def add(self, keys: Sequence[str], batch: Batch) -> None:
        records, arrays = batch
        tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        for name, value in (("keys", list(keys)), ("records", plain(records))):
            tensors[name] = np.frombuffer(json.dumps(value).encode(), np.uint8)
        data = safetensors.numpy.save(tensors)
        part = self.folder / f"{hashlib.sha256(data).hexdigest()[:24]}.safetensors"
        write_bytes(part, data)
        self._checked.add(part)
        self._index(part, keys)

    def records(self, keys: Sequence[str]) -> list[Any]:
        found: list[Any] = [None] * len(keys)
        for part, (wanted, rows) in self._by_part(keys).items():
            if self._records[0] != part:
                self._records = (part, self._read_json(part, "records"))
            for position, row in zip(wanted, rows, strict=True):
                found[position] = self._records[1][row]
        return found

    def array(self, name: str, keys: Sequence[str], *index: int | slice) -> np.ndarray:
        """[keys, ...]. `index` picks within each row, so that one block can be read without the rest."""
        found = np.empty(0, np.float32)
        for part, (wanted, rows) in self._by_part(keys).items():
            first = min(rows)
            with safetensors.safe_open(part, "numpy") as file:
                span = file.get_slice(name)[(slice(first, max(rows) + 1), *index)]
            if not len(found):
                found = np.empty((len(keys), *span.shape[1:]), span.dtype)
            found[wanted] = span[np.array(rows) - first]
        return found

    def _index_saved(self, parts: Iterable[Path]) -> None:
        for part in parts:
            with suppress(safetensors.SafetensorError, ValueError, TypeError):  # too damaged to name its rows
                self._index(part, self._read_json(part, "keys"))

    def _index(self, part: Path, keys: Sequence[str]) -> None:
        self._indexed.add(part)
        self._places.update({key: (part, row) for row, key in enumerate(keys)})

    def _by_part(self, keys: Sequence[str]) -> dict[Path, tuple[list[int], list[int]]]:
        groups: dict[Path, tuple[list[int], list[int]]] = {}
        for position, key in enumerate(keys):
            if key not in self:
                raise StylescopeError(f"{self.folder} is unfinished or damaged; run the command that made it again")
            part, row = self._places[key]
            wanted, rows = groups.setdefault(part, ([], []))
            wanted.append(position)
            rows.append(row)
        return groups

    @staticmethod
    def _read_json(part: Path, name: str) -> Any:
        with safetensors.safe_open(part, "numpy") as file:
            return json.loads(file.get_tensor(name).tobytes())


class RunFolder:
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path = path
        self.kind: str = manifest["kind"]
        self.settings: dict[str, Any] = manifest["settings"]
        # A result that a rerun set aside, in RUN/earlier/N, shares the saved work of RUN.
        self._parts = (path.resolve().parent.parent if manifest.get("set_aside") else path) / "parts"
        self._rows: dict[str, Rows] = {}

    @classmethod
    def open(cls, path: str | Path, *kinds: str) -> RunFolder:
        """Open a run to read it; with `kinds`, only a run of one of those kinds."""
        path = Path(path).expanduser()
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            written_as, run = manifest["stylescope_format"], cls(path, manifest)
        except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
            raise StylescopeError(
                f"{path} is not a stylescope run (it has no readable {MANIFEST}); name another folder"
            ) from None
        if written_as > FORMAT:
            raise StylescopeError(f"{path} was written by a newer stylescope; upgrade to open it")
        if kinds and run.kind not in kinds:
            raise StylescopeError(f"{path} holds a run of {run.kind}, not {' or '.join(kinds)}; name another folder")
        return run

    @classmethod
    @contextmanager
    def start(cls, path: str | Path | None, kind: str, settings: Mapping[str, Any]) -> Iterator[RunFolder]:
        """Create or resume a run, and hold it against other launches. Other settings in that folder are refused.

        With no `path`, the run is deleted afterwards.
        """
        with ExitStack() as held:
            if path is None:
                path = launch.gather(held.enter_context(TemporaryDirectory(prefix="stylescope-")))[0]
            path = Path(path).expanduser()
            refusal = None
            if launch.is_main():
                try:
                    cls._claim(path, kind, plain(settings), held)
                except StylescopeError as error:
                    refusal = str(error)
            if refusal := launch.gather(refusal)[0]:
                raise StylescopeError(refusal)
            yield cls.open(path)

    @classmethod
    def _claim(cls, path: Path, kind: str, settings: dict[str, Any], held: ExitStack) -> None:
        leftovers = (_LOCK, PARTIAL, ".DS_Store")
        if path.is_file() or any(not entry.name.startswith(leftovers) for entry in path.glob("*")):
            cls.open(path, kind)
        path.mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(FileLock(path / _LOCK, blocking=False))
        except Timeout:
            raise StylescopeError(f"{path} is in use by another launch; wait for it, or name another folder") from None
        for partial in list(path.rglob(f"{PARTIAL}*")):
            remove(partial)
        if not (path / MANIFEST).exists():
            manifest = {"stylescope_format": FORMAT, "kind": kind, "settings": settings, "versions": _versions()}
            write_json(path / MANIFEST, manifest)
        saved = cls.open(path, kind).settings
        if difference := _difference(saved, settings):
            raise StylescopeError(f"{path} was run with {difference}; use the same setting, or name another folder")
        if saved != settings:  # the model has moved, and later commands look for it here
            write_json(path / MANIFEST, read_json(path / MANIFEST) | {"settings": settings})

    def rows(self, stage: str) -> Rows:
        if stage not in self._rows:
            self._rows[stage] = Rows(self._parts / stage)
        return self._rows[stage]

    def fill(
        self,
        stage: str,
        keys: Sequence[str],
        compute: Callable[[list[str]], Batch],
        batch_size: int,
        unit: str | None = "",
    ) -> Rows:
        """Compute and save the rows that are missing, a batch a part; the processes of a launch take turns.

        Batches are cut by count from the missing keys, so a resumed or distributed run forms the very batches of
        an uninterrupted one, and so gets the same bits. With a `unit` of None, no progress is shown.
        """
        rows = self.rows(stage)
        missing = launch.gather([key for key in dict.fromkeys(keys) if key not in rows])[0]
        batches = [missing[start : start + batch_size] for start in range(0, len(missing), batch_size)]
        with progress_bar(stage, 0 if unit is None else len(missing), unit or "") as bar:
            for batch in batches[launch.rank() :: launch.world_size()]:
                rows.add(batch, compute(batch))
                bar.update(min(len(batch) * launch.world_size(), bar.total - bar.n))
        launch.barrier()
        rows.refresh()
        return rows


def _difference(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """The first setting that differs, in words. A model is known by its weights, wherever they were found."""
    for name in {**wanted, **saved}:
        old, new = saved.get(name), wanted.get(name)
        if old == new or _FINGERPRINT_OF.get(name) in wanted:
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            if inner := _difference(old, new):
                return f"{inner} (in its {name})"
        elif model := _MODEL_OF.get(name):
            return f"other weights than {wanted.get(model)} has: those of {saved.get(model)} at the time"
        else:
            return f"{name} {old!r}, not {new!r}"
    return ""


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
