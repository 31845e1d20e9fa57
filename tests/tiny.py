"""Tiny random models of each supported architecture, with a byte-level tokenizer. Nothing is downloaded."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<bos>"]
SHAPE = {
    "vocab_size": 272,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 2048,
    "bos_token_id": 3,
    "eos_token_id": 0,
    "pad_token_id": 0,
    "initializer_range": 0.1,
}
ROPE = {"rope_type": "default", "rope_theta": 500.0}
GEMMA3 = {
    "sliding_window": 12,
    "query_pre_attn_scalar": 20,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "rope_parameters": {
        "sliding_attention": ROPE,
        "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 9000.0},
    },
}
QWEN3_5 = {
    "layer_types": ["linear_attention", "full_attention"] * 2,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": ROPE | {"partial_rotary_factor": 0.5, "mrope_section": [2, 1, 1]},
}
ARCHITECTURES = {
    "llama": {"rope_parameters": ROPE, "tie_word_embeddings": True},
    "qwen2": {"rope_parameters": ROPE},
    "qwen3": {"rope_parameters": ROPE},
    "qwen3_5_text": QWEN3_5,
    "gemma2": {
        "rope_parameters": ROPE,
        "sliding_window": 12,
        "query_pre_attn_scalar": 20,
        "attn_logit_softcapping": 2.0,
        "final_logit_softcapping": 3.0,
    },
    "gemma3_text": GEMMA3,
    # The larger checkpoints of these two families hold a vision tower as well.
    "gemma3": GEMMA3,
    "qwen3_5": QWEN3_5,
}
VISION = {"hidden_size": 16, "intermediate_size": 16}
VISION_TOWERS = {
    "gemma3": VISION | {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 2},
    "qwen3_5": VISION | {"depth": 1, "num_heads": 2, "out_hidden_size": 64, "num_position_embeddings": 4},
}


def tiny_tokenizer(template=CHATML):
    vocabulary = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(vocabulary)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        eos_token=SPECIAL[0],
        pad_token=SPECIAL[0],
        bos_token="<bos>",
        chat_template=template,
    )


def save_tiny(folder, architecture="llama", seed=0, **overrides):
    torch.manual_seed(seed)
    text = SHAPE | ARCHITECTURES[architecture] | overrides
    if architecture in VISION_TOWERS:
        config = transformers.AutoConfig.for_model(
            architecture, text_config=text, vision_config=VISION_TOWERS[architecture]
        )
        model = transformers.AutoModelForImageTextToText.from_config(config)
    else:
        model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(architecture, **text))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "norm" in name or name.endswith("bias"):  # as initialised, these would hide a skipped scale
                weight += 0.2 * torch.randn_like(weight)
    transformers.logging.disable_progress_bar()
    model.to(torch.bfloat16).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder
