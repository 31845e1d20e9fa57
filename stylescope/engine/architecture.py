"""A model's sizes, read from its config before any weight is loaded."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

from stylescope.errors import StylescopeError


@dataclass(frozen=True)
class Architecture:
    saved: dict[str, Any]  # config.json as it is
    config: Any  # transformers' reading of it, which fills in defaults and renames old keys

    @classmethod
    def read(cls, name: str, folder: Path, trust_remote_code: bool) -> Architecture:
        try:
            saved, _ = PreTrainedConfig.get_config_dict(folder)
            kind = saved["model_type"]
            if f"{kind}_text" in CONFIG_MAPPING and "text_config" not in saved:  # mlx-lm's text-only checkpoints
                kind += "_text"
            if kind in CONFIG_MAPPING:
                config = CONFIG_MAPPING[kind].from_dict(saved | {"model_type": kind})
            elif trust_remote_code and "auto_map" in saved:
                config = AutoConfig.from_pretrained(folder, trust_remote_code=True)
            else:  # mlx-lm may still know it
                config = PreTrainedConfig(**saved.get("text_config", saved))
            architecture = cls(saved, config)
            _ = architecture.n_blocks, architecture.hidden_size, architecture.vocab_size
        except Exception as error:  # each family checks its config in its own way
            raise StylescopeError.caused_by(error, f"the config.json of {name} cannot be read") from error
        if config.is_encoder_decoder or getattr(architecture.text, "use_bidirectional_attention", 0) in (True, "all"):
            raise StylescopeError(f"{name} is not a decoder that writes left to right; use a chat model")
        return architecture

    @property
    def model_type(self) -> str:
        return self.config.model_type or self.saved["model_type"]

    @property
    def text(self) -> Any:
        """The config of the language model, where a checkpoint also holds others."""
        return self.config.get_text_config()

    @property
    def n_blocks(self) -> int:
        return self.text.num_hidden_layers

    @property
    def hidden_size(self) -> int:
        """All that one block hands to the next for a token. Gemma 3n hands on several streams: they go end to end."""
        return self.text.hidden_size * getattr(self.text, "altup_num_inputs", 1)

    @property
    def vocab_size(self) -> int:
        return self.text.vocab_size

    @property
    def context_length(self) -> int:
        rope = getattr(self.text, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":  # past this, a row's rotation would depend on the rest of its batch
            return rope.get("original_max_position_embeddings") or self.text.original_max_position_embeddings
        return getattr(self.text, "max_position_embeddings", None) or 2**20

    @property
    def tied(self) -> bool:
        """Whether the head is the embedding."""
        return getattr(self.config, "tie_word_embeddings", getattr(self.text, "tie_word_embeddings", False))

    @property
    def quantisation(self) -> str | None:
        """Such as "mlx", "awq" or "bitsandbytes"."""
        if self.saved.get("quantization"):
            return "mlx"
        settings = self.saved.get("quantization_config") or getattr(self.text, "quantization_config", None)
        return settings.get("quant_method", "bitsandbytes") if settings else None

    @property
    def bytes_per_weight(self) -> float:
        """In the files, roughly."""
        return 0.6 if self.quantisation else 4 if "32" in str(self.text.dtype or self.config.dtype) else 2
