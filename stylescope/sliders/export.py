"""Write a slider, or a run's vector, for other tools: safetensors, or a llama.cpp control vector."""

from pathlib import Path

import gguf
import numpy as np
import safetensors.numpy

from stylescope.errors import StylescopeError
from stylescope.sliders.slider import SUFFIX, Slider, check_target
from stylescope.store import atomic

# Where llama.cpp's name for an architecture is not that of transformers.
_GGUF_NAMES = {"gemma3_text": "gemma3", "qwen3_5": "qwen35", "qwen3_5_text": "qwen35"}


def check_export(out: Path, steers_block_0: bool) -> None:
    check_target(out, ".gguf", SUFFIX)
    if out.suffix.lower() == ".gguf" and steers_block_0:
        raise StylescopeError("llama.cpp cannot steer block 0; use a later block, or export to .safetensors")


def export_slider(slider: Slider, out: str | Path, about: dict[str, str] | None = None) -> None:
    """A .gguf or a .safetensors. Both hold `direction.BLOCK`: float32, to add to that block's output."""
    check_export(out := Path(out).expanduser(), slider.vectors[0].any())
    about = slider.about() | (about or {})
    with atomic(out) as partial:
        if out.suffix.lower() == SUFFIX:
            partial.write_bytes(safetensors.numpy.save(slider.tensors(both_ends=True), about))
        elif not _wrote_gguf(partial, slider.tensors(), _GGUF_NAMES.get(slider.model_type, slider.model_type), about):
            raise StylescopeError(f"{out} could not be written whole, so it is left as it was; is the disk full?")


def _wrote_gguf(path: Path, tensors: dict[str, np.ndarray], family: str, about: dict[str, str]) -> bool:
    writer = gguf.GGUFWriter(path, "controlvector")
    writer.add_string("controlvector.model_hint", family)
    writer.add_uint32("controlvector.layer_count", len(tensors))
    for key, value in about.items():
        writer.add_string(key, value)
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    # NumPy writes the tensors, and says nothing when the disk fills up under a small one.
    written = path.read_bytes()
    return not len(written) % writer.data_alignment and all(one.tobytes() in written for one in tensors.values())
