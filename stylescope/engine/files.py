"""Which files hold a model's weights. Both backends read just these, whatever else training left in the folder."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from stylescope.engine.adapter import Adapter
from stylescope.errors import StylescopeError
from stylescope.store import read_json

WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")  # the first that matches is used
# Parts of a checkpoint that no text passes through.
NOT_TEXT = re.compile(r"vision|visual|audio|multi_?modal|\bmtp\b")
_IN_BLOCK = re.compile(r"\.\d+\.")
_REBUILT = re.compile(r"inv_freq|attn\.(masked_)?bias$|attention\.(masked_)?bias$")  # buffers that old versions saved
_SHARD = re.compile(r"model-(\d+)-of-(\d+)\.safetensors")


@dataclass(frozen=True)
class Weights:
    folder: Path
    files: list[Path]
    adapter: Adapter | None = None

    @classmethod
    def find(cls, name: str, folder: Path, adapter: Adapter | None = None) -> Weights:
        """A whole file, or a whole set of shards. An index is believed only while all that it names is there."""
        found = next(filter(None, (sorted(folder.glob(pattern)) for pattern in WEIGHT_PATTERNS)), [])
        if not found:
            raise StylescopeError(f"{name} has no weights (model.safetensors, or its shards); use a copy that has")
        index = folder / "model.safetensors.index.json"
        listed = (
            sorted(folder / file for file in set(read_json(index)["weight_map"].values())) if index.exists() else []
        )
        single = folder / "model.safetensors"
        if listed and set(listed) <= set(found):
            if single in found and single not in listed:
                raise StylescopeError(
                    f"{name} holds two sets of weights, model.safetensors and shards; move the older set away"
                )
            return cls(folder, listed, adapter)
        if single in found:
            return cls(folder, [single], adapter)
        counts = {int(shard[2]) for file in found if (shard := _SHARD.fullmatch(file.name))}
        if counts and counts != {len(found)}:
            raise StylescopeError(f"the shards of {name} are not one whole set; copy or download the model again")
        return cls(folder, found, adapter)

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def fingerprint(self) -> str:
        """Tells weights from retrained ones by 2,048 samples of each file; reading all would take seconds."""
        digest = hashlib.sha256()
        for path in [self.folder / "config.json", *self.files]:
            size = path.stat().st_size
            with path.open("rb", buffering=0) as file:
                for offset in range(0, size, max(size // 2048, 1024)):
                    file.seek(offset)
                    digest.update(file.read(1024))
        if self.adapter:
            digest.update(self.adapter.fingerprint().encode())
        return digest.hexdigest()[:24]


def check_names(missing: Collection[str], unexpected: Collection[str]) -> None:
    """Missing weights would be random numbers. Extra ones are harmless outside the blocks, as a reward head is."""
    if lacking := [name for name in missing if not NOT_TEXT.search(name)]:
        raise ValueError(f"the weights lack {min(lacking)}")
    unused = [name for name in unexpected if not NOT_TEXT.search(name) and not _REBUILT.search(name)]
    if unused := [name for name in unused if _IN_BLOCK.search(name)]:
        raise ValueError(f"the config has no place for {min(unused)}")
