"""A model's files as a transformers model, for the engine and for training."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.modeling_utils import load_state_dict

from stylescope.engine.adapter import Adapter
from stylescope.engine.architecture import Architecture
from stylescope.engine.files import NOT_TEXT, Weights, check_names

_IN_WRAPPER = re.compile(r"\blanguage_model\.")


def load_network(architecture: Architecture, weights: Weights, dtype: torch.dtype, trust_remote_code: bool) -> Any:
    """Without its adapter. The weights are handed over, since transformers would pick among a folder's leftovers."""
    transformers.logging.disable_progress_bar()
    config = copy.deepcopy(architecture.config)
    if architecture.quantisation:  # gpt-oss's MXFP4; other kinds are refused before this
        config.quantization_config = {"quant_method": "mxfp4", "dequantize": True}
    tensors = {name: tensor for file in weights.files for name, tensor in load_state_dict(file).items()}
    text = config.get_text_config()
    if text is not config and type(text) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:  # leave sight and hearing out
        config, text.tie_word_embeddings = text, architecture.tied
        tensors = {_IN_WRAPPER.sub("", name): tensor for name, tensor in tensors.items() if not NOT_TEXT.search(name)}
    sees = type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and (
        type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    )
    auto = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        outline = auto.from_config(config, trust_remote_code=trust_remote_code, attn_implementation="eager")
    with quiet():  # it would print a table of odd weights, which `check_names` judges
        network, loading = type(outline).from_pretrained(
            None,
            config=outline.config,
            state_dict=tensors,
            dtype=dtype,
            attn_implementation="eager",  # every model has it, whatever its config asks for
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    if misfits := loading["mismatched_keys"]:
        raise ValueError(f"{min(misfits)[0]} is not of the size that the config gives")
    check_names(loading["missing_keys"], loading["unexpected_keys"])
    return network


def find_blocks(network: Any, count: int) -> Sequence[Any]:
    lists = (module for name, module in network.named_modules() if not NOT_TEXT.search(name))
    lists = (module for module in lists if isinstance(module, nn.ModuleList) and len(module) == count)
    return max(lists, key=lambda blocks: sum(weight.numel() for weight in blocks.parameters()), default=[])


def adapted_layers(blocks: Sequence[Any], adapter: Adapter | None) -> Iterator[tuple[Any, Tensor, Tensor]]:
    if adapter:
        tensors = {name: tensor.float() for name, tensor in load_state_dict(adapter.file).items()}
        yield from adapter.layers(tensors, lambda block, path: dict(blocks[block].named_modules()).get(path))


@contextmanager
def quiet() -> Iterator[None]:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
