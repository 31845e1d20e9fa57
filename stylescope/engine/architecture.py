"""What the engine needs to know about a model, read from its config before any weight is loaded."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stylescope.errors import StylescopeError

MODEL_TYPES = ("gemma2", "gemma3", "gemma3_text", "llama", "qwen2", "qwen3", "qwen3_5", "qwen3_5_text")
# Other kinds of rotary embedding change with the batch's length, so a shared prefix would not equal a cold run.
_ROPE_TYPES = ("default", "linear", "llama3", "yarn")
_PRECISE_SHARES = 6 / 30, 1 / 30  # of the blocks, from the first: for attention, and for the MLP


@dataclass(frozen=True)
class Architecture:
    model_type: str
    config: Any  # transformers' config of the text model, which fills in defaults and renames old keys
    layer_types: list[str]
    ropes: dict[str, dict[str, Any]]  # by layer type
    quantised_bits: int | None

    @classmethod
    def read(cls, name: str, folder: Path) -> "Architecture":
        from transformers import AutoConfig, PreTrainedConfig

        saved, _ = PreTrainedConfig.get_config_dict(folder)
        model_type = saved.pop("model_type", None)
        if model_type not in MODEL_TYPES:
            raise StylescopeError(
                f"{name} is a {model_type} model, which stylescope cannot tap; "
                "use a Gemma 2 or 3, Qwen 2.5, 3 or 3.5, or Llama model"
            )
        if model_type == "qwen3_5" and "text_config" not in saved:  # mlx-lm's name for a text-only checkpoint
            model_type = "qwen3_5_text"
        config = AutoConfig.for_model(model_type, **saved).get_text_config()
        layer_types = getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers
        ropes = {kind: config.rope_parameters.get(kind, config.rope_parameters) for kind in layer_types}
        unsupported = [
            f"{rope['rope_type']} rotary embeddings" for rope in ropes.values() if rope["rope_type"] not in _ROPE_TYPES
        ]
        if getattr(config, "use_bidirectional_attention", False):
            unsupported.append("bidirectional attention")
        if unsupported:
            raise StylescopeError(f"{name} uses {unsupported[0]}, which stylescope cannot tap; use another model")
        quantisation = saved.get("quantization") or saved.get("quantization_config")
        return cls(model_type, config, layer_types, ropes, quantisation.get("bits", 8) if quantisation else None)

    @property
    def n_blocks(self) -> int:
        return len(self.layer_types)

    @property
    def embedding_scale(self) -> float:
        return self.config.hidden_size**0.5 if self.model_type.startswith("gemma") else 1.0

    @property
    def logit_cap(self) -> float | None:
        return getattr(self.config, "final_logit_softcapping", None)

    @property
    def input_norms(self) -> tuple[str, str]:
        """The norms through which the residual stream enters a block's attention and its MLP."""
        gemma = self.model_type.startswith("gemma")
        return "input_layernorm", "pre_feedforward_layernorm" if gemma else "post_attention_layernorm"

    def needs_float32(self, block: int) -> list[bool]:
        """Whether a capture must run this block's attention, and its MLP, in float32. bfloat16 drowns the small
        effects of the first blocks, in attention above all, and the last one's rounding moves all logits together."""
        return [block < self.n_blocks * share or block == self.n_blocks - 1 for share in _PRECISE_SHARES]

    def is_recurrent(self, block: int) -> bool:
        return self.layer_types[block] == "linear_attention"

    def window(self, block: int) -> int | None:
        return self.config.sliding_window if self.layer_types[block] == "sliding_attention" else None

    def cache_bytes(self, tokens: int, itemsize: int) -> int:
        """The size of one row's keys, values and recurrent states."""
        config, recurrent = self.config, self.layer_types.count("linear_attention")
        size = (self.n_blocks - recurrent) * 2 * config.num_key_value_heads * self._head_size * tokens * itemsize
        if recurrent:
            state = config.linear_num_value_heads * config.linear_key_head_dim * config.linear_value_head_dim
            size += recurrent * state * 4
        return size

    def weight_bytes(self, itemsize: int) -> int:
        """An estimate, good enough to refuse a model before downloading it."""
        config = self.config
        heads = 2 * (config.num_attention_heads + config.num_key_value_heads)
        width = self.n_blocks * (heads * self._head_size + 3 * config.intermediate_size)
        width += config.vocab_size * (1 if getattr(config, "tie_word_embeddings", True) else 2)
        return int(width * config.hidden_size * ((self.quantised_bits + 0.5) / 8 if self.quantised_bits else itemsize))

    @property
    def _head_size(self) -> int:
        return getattr(self.config, "head_dim", None) or self.config.hidden_size // self.config.num_attention_heads
