"""Tiny models in folders as their publishers lay them out, which is seldom how `save_pretrained` does."""

import json
import re

import safetensors.torch
import torch
from tiny import save_tiny


def edit_json(path, **changes):
    """A change to None deletes the key."""
    changed = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in changed.items() if changes.get(key, 0) is not None}))


def read_weights(folder):
    return {name: tensor.clone() for name, tensor in safetensors.torch.load_file(folder / "model.safetensors").items()}


def write_weights(folder, weights, shards=None):
    """Into one file, or into the named shards with an index."""
    (folder / "model.safetensors").unlink(missing_ok=True)
    files = shards or ["model.safetensors"]
    places = {name: files[number % len(files)] for number, name in enumerate(weights)}
    for file in files:
        own = {name: tensor.contiguous() for name, tensor in weights.items() if places[name] == file}
        safetensors.torch.save_file(own, folder / file, {"format": "pt"})
    if shards:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))


def save_published(folder, family):
    """Returns the folder, and one with the same language model that plain transformers can load here."""
    if family == "gemma3n":  # its towers need timm, so the text model is wrapped by hand
        plain, folder = save_tiny(folder / "text", "gemma3n_text"), save_tiny(folder / "whole", "gemma3n_text")
        text = json.loads((plain / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps({"model_type": "gemma3n", "text_config": text}))
        weights = {name.replace("model.", "model.language_model.", 1): w for name, w in read_weights(plain).items()}
        for name in [name for name in weights if re.search(r"layers\.[01]\.self_attn\.[kv]_", name)]:
            # Blocks that share earlier keys are published with weights that they never use.
            weights[re.sub(r"\d", lambda block: str(int(block[0]) + 2), name)] = weights[name].clone()
        write_weights(folder, weights | {"model.vision_tower.timm_model.stem.weight": torch.ones(2, 2)})
        return folder, plain
    if family == "gpt_oss":
        plain, folder = save_tiny(folder / "wide", family), save_tiny(folder / "mxfp4", family)
        wide, packed = read_weights(plain), read_weights(plain)
        for name in [name for name in wide if name.endswith(("gate_up_proj", "down_proj"))]:
            wide[name], packed[f"{name}_blocks"], packed[f"{name}_scales"] = _random_mxfp4(*packed.pop(name).shape)
        write_weights(plain, wide)
        write_weights(folder, packed)
        edit_json(folder / "config.json", quantization_config={"quant_method": "mxfp4"})
        return folder, plain
    save_tiny(folder, family)
    if family in ("qwen3_5", "qwen3_5_moe"):
        (folder / "generation_config.json").unlink()
        weights = read_weights(folder) | {"mtp.layers.0.mlp.up_proj.weight": torch.ones(2, 2)}
        write_weights(folder, weights, [f"model.safetensors-0000{number}-of-00002.safetensors" for number in (1, 2)])
    return folder, folder


def _random_mxfp4(experts, inputs, outputs):
    """Weights [experts, in, out], and the same as pairs of 4-bit floats with a power of two for every 32."""
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    codes = torch.randint(16, (experts, outputs, inputs // 32, 32), dtype=torch.uint8)
    exponents = torch.randint(121, 123, codes.shape[:-1], dtype=torch.uint8)
    values = torch.cat([levels, -levels])[codes.long()] * 2.0 ** (exponents[..., None].float() - 127)
    return values.flatten(2).mT.bfloat16(), codes[..., ::2] | codes[..., 1::2] << 4, exponents
