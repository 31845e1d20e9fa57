"""LoRA adapters, as PEFT and `mlx_lm.lora` save them, in one form for both backends.

An adapter is added to its layers' outputs, not merged: bfloat16 or 4-bit weights would round much of it away.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open

from stylescope.errors import StylescopeError
from stylescope.store import checksum, content_key, read_json

CONFIG = "adapter_config.json"
FILES = ("adapter_model.safetensors", "adapters.safetensors", "adapter_model.bin")
_DOWN = re.compile(r"\.(?P<block>\d+)\.(?P<layer>.+)\.(?:lora_a|lora_A\.weight)$")
_NOT_TEXT = re.compile(r"vision|visual|audio")
# Settings with which PEFT does more than add a low-rank product, or changes the base model's weights.
_PEFT_VARIANTS = ("use_dora", "alora_invocation_tokens", "layer_replication", "target_parameters", "use_qalora")


@dataclass(frozen=True)
class Adapter:
    name: str
    file: Path
    config: dict[str, Any]

    @classmethod
    def find(cls, name: str, folder: Path) -> Adapter | None:
        """None if the folder holds no adapter, or only the config that a fused one left behind."""
        file = next((folder / file for file in FILES if (folder / file).exists()), None)
        if file is None or not (folder / CONFIG).exists():
            return None
        return cls(name, file, read_json(folder / CONFIG))

    @property
    def is_peft(self) -> bool:
        return "peft_type" in self.config

    @property
    def base(self) -> str:
        """A relative path is from wherever training was started, which is usually a folder above the adapter."""
        base = self.config.get("base_model_name_or_path" if self.is_peft else "model")
        if not base:
            raise StylescopeError(f"{self.name} does not name its base model; add it to its {CONFIG}")
        places = (folder / Path(base).expanduser() for folder in [*self.file.parents, Path.cwd()])
        return next((str(place) for place in places if (place / "config.json").exists()), base)

    def check(self) -> None:
        config = self.config
        start = config.get("init_lora_weights", True)
        plain = (
            config.get("peft_type", "LORA") == "LORA"
            and config.get("fine_tune_type", "lora") == "lora"
            and not any(config.get(setting) for setting in _PEFT_VARIANTS)
            and start in (True, False, "gaussian", "eva", "orthogonal")
            and self.file.suffix == ".safetensors"
        )
        if plain:
            with safe_open(self.file, "numpy") as file:
                names = {name for name in file.keys() if not _NOT_TEXT.search(name)}  # noqa: SIM118 (not a dict)
                downs = {name for name in names if _DOWN.search(name) and len(file.get_slice(name).get_shape()) == 2}
            plain = bool(downs) and names == downs | set(map(_up_name, downs))
        if not plain:
            cure = "PEFT's merge_and_unload()" if self.is_peft else "mlx_lm.fuse"
            raise StylescopeError(
                f"{self.name} is more than plain LoRA on the blocks' linear layers; merge it into its model with {cure}"
            )

    def layers(self, tensors: Mapping[str, Any], find: Callable[[int, str], Any]) -> Iterator[tuple[Any, Any, Any]]:
        """Each layer that `find(block, path)` gives, with matrices [in, rank] and [rank, out] to add to it."""
        for name, down in tensors.items():
            if (place := _DOWN.search(name)) and not _NOT_TEXT.search(name):
                up = tensors[_up_name(name)]
                down, up = (down.T, up.T) if self.is_peft else (down, up)
                if (layer := find(int(place["block"]), place["layer"])) is None:
                    raise ValueError(f"its base model has no layer for {name}")
                yield layer, down, up * self._scale(name, len(up))

    def fingerprint(self) -> str:
        scales = ("lora_alpha", "alpha_pattern", "use_rslora", "lora_parameters")
        return content_key(checksum(self.file), [self.config.get(setting) for setting in scales])

    def _scale(self, name: str, rank: int) -> float:
        if not self.is_peft:
            return self.config["lora_parameters"]["scale"]
        layer, special = name.removesuffix(".lora_A.weight"), self.config.get("alpha_pattern") or {}
        alphas = (alpha for pattern, alpha in special.items() if re.fullmatch(rf"(.*\.)?({pattern})", layer))
        return next(alphas, self.config["lora_alpha"]) / (rank**0.5 if self.config.get("use_rslora") else rank)


def _up_name(down_name: str) -> str:
    return down_name.replace("lora_a", "lora_b").replace("lora_A", "lora_B")
