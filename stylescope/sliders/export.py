"""Write a steering vector for other tools: safetensors, or a llama.cpp control vector."""

from pathlib import Path

import gguf
import safetensors.numpy

from stylescope.errors import StylescopeError
from stylescope.sliders.vectors import Vector, check_strength
from stylescope.store import atomic

# Where llama.cpp's name for an architecture is not that of transformers.
_GGUF_NAMES = {"gemma3_text": "gemma3", "qwen3_5": "qwen35", "qwen3_5_text": "qwen35"}


def check_export(vector: Vector, out: Path, strength: float) -> None:
    check_strength(strength)
    if out.suffix.lower() not in (".gguf", ".safetensors"):
        raise StylescopeError(f"{out.name} names no format; end the name in .gguf or .safetensors")
    if out.suffix.lower() == ".gguf" and vector.block == 0:
        raise StylescopeError("llama.cpp cannot steer block 0; use a later block, or export to .safetensors")
    if out.exists() and not _is_vector(out):
        raise StylescopeError(f"{out} exists and is not a steering vector; name another file")


def export_vector(vector: Vector, out: Path, strength: float) -> None:
    """Both formats hold `direction.BLOCK`: float32 with the strength baked in, to add to that block's output."""
    check_export(vector, out, strength)
    name, push = f"direction.{vector.block}", vector.push(strength)
    about = {
        "stylescope.model": vector.run.settings["model"],
        "stylescope.revision": vector.run.settings["revision"],
        "stylescope.label": vector.name,
        "stylescope.block": str(vector.block),
        "stylescope.strength": str(strength),
    }
    with atomic(out) as partial:
        if out.suffix.lower() == ".safetensors":
            partial.write_bytes(safetensors.numpy.save({name: push}, about))
            return
        writer = gguf.GGUFWriter(partial, "controlvector")
        writer.add_string("controlvector.model_hint", _GGUF_NAMES.get(vector.model_type, vector.model_type))
        writer.add_uint32("controlvector.layer_count", 1)
        for key, value in about.items():
            writer.add_string(key, value)
        writer.add_tensor(name, push)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        # NumPy writes the tensor, and says nothing when the disk fills up under a small one.
        if partial.stat().st_size % writer.data_alignment or push.tobytes() not in partial.read_bytes():
            raise StylescopeError(f"{out} could not be written whole, so it is left as it was; is the disk full?")


def _is_vector(path: Path) -> bool:
    """Models have the same suffixes, and a slip of tab completion must not replace one."""
    with path.open("rb") as file:
        start = file.read(8192)
    return not start or b"stylescope.revision" in start
