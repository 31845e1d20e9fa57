"""Rows kept on disk, for a source that is read once and used many times."""

import hashlib
import json
import tempfile
import weakref
from array import array
from collections.abc import Iterator
from typing import Any


class Spool:
    """A list of JSON records that lives on disk."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = array("q", [0])
        self._digest = hashlib.sha256()

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> Any:
        self._file.seek(self._ends[index])
        return json.loads(self._file.read(self._ends[index + 1] - self._ends[index]))

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def append(self, record: Any) -> None:
        data = json.dumps(record).encode()
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(data))
        self._digest.update(data)

    @property
    def fingerprint(self) -> str:
        return self._digest.hexdigest()[:24]
