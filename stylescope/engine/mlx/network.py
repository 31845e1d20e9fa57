"""A model's files as an mlx-lm model that computes what its config says."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import mlx.core as mx
from mlx.utils import tree_flatten
from mlx_lm.utils import MODEL_REMAPPING, load_model

from stylescope.engine.architecture import Architecture
from stylescope.engine.backend import wrap
from stylescope.engine.files import NOT_TEXT, Weights, check_names
from stylescope.engine.mlx.faults import mend


def load_network(architecture: Architecture, weights: Weights, trust_remote_code: bool) -> Any:
    tensors = {name: array for file in weights.files for name, array in mx.load(str(file)).items()}
    # Read before anything is computed from them: a GPU that waits for a slow disk is stopped by Metal's watchdog.
    mx.eval([array for name, array in tensors.items() if not NOT_TEXT.search(name)])
    config = _in_mlx_words(architecture)
    if own_head := _has_own_head(tensors):  # transformers then uses it, whatever the config says
        config["tie_word_embeddings"] = config.get("text_config", config)["tie_word_embeddings"] = False

    def classes(config: dict[str, Any]) -> tuple[type, type]:
        kind = MODEL_REMAPPING.get(config["model_type"], config["model_type"])
        try:
            module = import_module(f"mlx_lm.models.{kind}")
        except ImportError, SystemExit:  # one family exits if a package of its own is missing
            raise ValueError(f"mlx-lm cannot run {kind} models; upgrade it, or use --backend torch") from None

        class Network(module.Model):  # type: ignore[name-defined]
            def sanitize(self, _: dict[str, mx.array]) -> dict[str, mx.array]:
                """The library would read every file whose name starts with "model"."""
                # Some families add 1 to a norm's weights here, which in bfloat16 would round them away.
                wide = {
                    name: array.astype(mx.float32) for name, array in tensors.items() if name.endswith("norm.weight")
                }
                clean = getattr(super(), "sanitize", dict)(tensors | wide)
                tensors.clear()
                return clean

            def load_weights(self, items: list[tuple[str, mx.array]], strict: bool) -> Any:
                wanted, given = dict(tree_flatten(self.parameters())), dict(items)
                if own_head and not any(name.endswith("lm_head.weight") for name in wanted):
                    raise ValueError("its head is not its embedding, which mlx-lm assumes; use --backend torch")
                check_names(wanted.keys() - given.keys(), given.keys() - wanted.keys())
                return super().load_weights([(name, given[name]) for name in wanted])

        return Network, module.ModelArgs

    network, _ = load_model(
        weights.folder, lazy=True, model_config=config, get_model_classes=classes, trust_remote_code=trust_remote_code
    )
    mend(network, architecture)
    if adapter := weights.adapter:
        tensors = {name: array.astype(mx.float32) for name, array in mx.load(str(adapter.file)).items()}
        layers = adapter.layers(tensors, lambda block, path: dict(network.layers[block].named_modules()).get(path))
        for layer, down, up in layers:
            mx.eval(down, up)
            wrap(layer, "__call__", partial(_with_adapter, down, up))
    return network


def _in_mlx_words(architecture: Architecture) -> dict[str, Any]:
    """transformers leaves its defaults out of a config and has renamed some keys. Left alone, mlx-lm would quietly
    use defaults of its own, such as another base for the rotary embedding."""
    saved, understood = architecture.saved, architecture.text.to_dict()
    implied = {key: value for key, value in understood.items() if value is not None}
    implied |= {old: implied[new] for old, new in architecture.text.attribute_map.items() if new in implied}
    ropes = implied.get("rope_parameters", {})
    if "rope_theta" in (rope := ropes.get("full_attention") or ropes):
        implied["rope_theta"] = rope["rope_theta"]
        implied["rope_scaling"] = None if rope["rope_type"] == "default" else rope | {"type": rope["rope_type"]}
        implied["rope_local_base_freq"] = (ropes.get("sliding_attention") or rope)["rope_theta"]
        implied |= {key: value for key, value in rope.items() if key == "partial_rotary_factor"}
    if "full_attention" in (kinds := implied.get("layer_types", [])):
        implied["sliding_window_pattern"] = implied["full_attention_interval"] = kinds.index("full_attention") + 1
    if "text_config" not in saved:
        return implied | saved
    tied = {"tie_word_embeddings": architecture.tied}
    return (
        {"vocab_size": architecture.vocab_size} | saved | tied | {"text_config": implied | saved["text_config"] | tied}
    )


def _has_own_head(tensors: dict[str, mx.array]) -> bool:
    head = next((array for name, array in tensors.items() if name.endswith("lm_head.weight")), None)
    embedding = next((array for name, array in tensors.items() if name.endswith("embed_tokens.weight")), None)
    return head is not None and embedding is not None and not mx.array_equal(head, embedding)


def _with_adapter(down: mx.array, up: mx.array, run: Callable, x: mx.array) -> mx.array:
    return (run(x) + x @ down @ up).astype(x.dtype)
