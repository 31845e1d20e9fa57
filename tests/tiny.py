"""Tiny random models of any family, with a byte-level tokenizer. Nothing is downloaded."""

import copy
import dataclasses

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import stylescope as ss
from stylescope.records import Interval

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
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0, 1.5] * 4, "long_factor": [4.0] * 8}
MIXED = {"layer_types": ["linear_attention", "full_attention"] * 2}
YARN = ROPE | {
    "rope_type": "yarn",
    "factor": 4.0,
    "original_max_position_embeddings": 512,
    "mscale_all_dim": 0.7,
    "mscale": 0.7,
}
SHARED_KEYS = {"layer_types": GEMMA3["layer_types"], "num_kv_shared_layers": 2}
# What a family needs beyond small sizes, for its special ways to show.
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
    "gemma4_text": SHARED_KEYS | {"final_logit_softcapping": 3.0},
    "gemma3n_text": SHARED_KEYS
    | {"laurel_rank": 8, "intermediate_size": [128] * 4, "activation_sparsity_pattern": [0.5, 0.0, 0.0, 0.0]},
    "qwen3_5_moe_text": QWEN3_5,
    "granite": {
        "embedding_multiplier": 12.0,
        "residual_multiplier": 0.3,
        "attention_multiplier": 0.1,
        "logits_scaling": 8,
    },
    "phi3": {"rope_parameters": ROPE | LONGROPE, "original_max_position_embeddings": 512},
    "smollm3": {"no_rope_layer_interval": 2},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2, "block_dim": 64},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    # From here on, what published configs hold and transformers' defaults do not.
    "apertus": {"mlp_bias": False, "post_norm": False, "qk_norm": True},
    "bailing_hybrid": MIXED,
    "dbrx": {
        "attn_config": {"kv_n_heads": 2, "rope_theta": 500.0, "clip_qkv": 8},
        "ffn_config": {"ffn_hidden_size": 96},
    },
    "deepseek_v2": {"rope_parameters": YARN},
    "minimax_m3_vl_text": {"rotary_dim": 8, "rope_parameters": ROPE | {"partial_rotary_factor": 0.5}},
    "dots1": {"n_shared_experts": 1},
    "exaone": {"num_layers": 4, "layer_norm_epsilon": 1e-5},
    "exaone4": {"sliding_window_pattern": "LLLG", "layer_types": ["sliding_attention"] * 3 + ["full_attention"]},
    "exaone_moe": {"is_moe_layer": [False, True, True, True]},
    "glm_moe_dsa": {"topk_method": "noaux_tc", "scoring_func": "sigmoid", "moe_layer_freq": 1},
    "qwen3_vl_moe_text": {"norm_topk_prob": True},
    "solar_open": {"first_k_dense_replace": 0},
    "phimoe": {"lm_head_bias": True, "attention_bias": True},
    "qwen2_vl_text": {"rope_parameters": ROPE | {"mrope_section": [4, 2, 2]}},
    "qwen2_5_vl_text": {"rope_parameters": ROPE | {"mrope_section": [4, 2, 2]}},
    "gptj": {"n_inner": 256},
    "granitemoehybrid": MIXED,
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kimi_linear": MIXED,
    "llama4_text": {"num_experts_per_tok": 1},
    "mamba2": {"num_heads": 8},
}
# Sizes under the names that other families give them. Each is used only where a config has it.
OTHER_SIZES = {
    **dict.fromkeys(("n_embd", "d_model", "lru_width", "attention_hidden_size"), 64),
    **dict.fromkeys(("n_inner", "ffn_hidden_size", "dense_intermediate_size", "intermediate_size_mlp"), 128),
    **dict.fromkeys(("moe_intermediate_size", "shared_expert_intermediate_size", "shared_intermediate_size"), 64),
    **dict.fromkeys(("moe_shared_expert_intermediate_size", "expert_ffn_hidden_size"), 64),
    **dict.fromkeys(("n_layer", "n_layers", "num_layers", "n_head", "n_heads"), 4),
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"), 4),
    **dict.fromkeys(("num_experts_per_tok", "num_experts_per_token", "top_k_experts", "moe_k", "moe_topk"), 2),
    **dict.fromkeys(("n_group", "topk_group", "num_expert_group", "n_groups", "first_k_dense_replace"), 1),
    **dict.fromkeys(("kv_lora_rank", "q_lora_rank", "qk_nope_head_dim", "v_head_dim", "global_head_dim"), 32),
    **dict.fromkeys(("qk_rope_head_dim", "linear_key_head_dim", "linear_value_head_dim", "index_head_dim"), 16),
    **dict.fromkeys(("mamba_d_state", "ssm_state_size", "state_size", "mamba_head_dim", "mamba_d_head"), 16),
    **dict.fromkeys(("mamba_n_heads", "mamba_num_heads", "rotary_dim", "mamba_chunk_size", "chunk_size"), 8),
    **dict.fromkeys(("sliding_window", "attention_window_size", "attention_chunk_size"), 12),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads", "index_n_heads"), 4),
    "n_positions": 2048,
    "mamba_d_ssm": 128,
    "vocab_size_per_layer_input": 272,
    "hidden_size_per_layer_input": 16,
    "zero_expert_num": 2,
}
TOWER = {
    **dict.fromkeys(("hidden_size", "intermediate_size", "embed_dim", "head_dim"), 16),
    **dict.fromkeys(("num_hidden_layers", "depth"), 1),
    **dict.fromkeys(("num_attention_heads", "num_key_value_heads", "num_heads", "patch_size"), 2),
    "image_size": 32,
    "out_hidden_size": 64,
    "num_position_embeddings": 4,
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


def tiny_config(family, **overrides):
    kind = transformers.CONFIG_MAPPING[family]
    if "text_config" not in kind.sub_configs:
        sizes = {key: size for key, size in OTHER_SIZES.items() if key in _fields(kind)}
        if "kv_lora_rank" in sizes:  # latent attention has a key for every head
            sizes |= {"num_key_value_heads": 4}
        shape = {key: size for key, size in SHAPE.items() if key != "head_dim" or not _derives_head_size(kind)}
        return kind(**shape | sizes | copy.deepcopy(ARCHITECTURES.get(family, {})) | overrides)
    default = kind()
    parts = {"text_config": tiny_config(default.text_config.model_type, **overrides).to_dict()}
    if getattr(default, "vision_config", None):
        tower = default.vision_config.to_dict()
        parts["vision_config"] = tower | {key: size for key, size in TOWER.items() if key in tower}
    return kind(**parts)


def save_tiny(folder, family="llama", seed=0, **overrides):
    torch.manual_seed(seed)
    config = tiny_config(family, **overrides)
    with torch.device("meta"):
        assert _auto(config).from_config(copy.deepcopy(config)).num_parameters() < 10**8, "some size is not tiny"
    model = _auto(config).from_config(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "norm" in name or name.endswith("bias"):  # as initialised, these would hide a skipped scale
                weight += 0.2 * torch.randn_like(weight)
            elif not weight.any():
                weight += 0.1 * torch.randn_like(weight)
    transformers.logging.disable_progress_bar()
    # Qwen3.5's mixtures are published with their experts stacked, as they are in memory.
    model.to(torch.bfloat16).save_pretrained(folder, save_original_format=not family.startswith("qwen3_5_moe"))
    tiny_tokenizer().save_pretrained(folder)
    return folder


def some_slider(model, seed=0, two_ended=False):
    ends = 0.2 * np.random.default_rng(seed).normal(size=(2, model.n_blocks, model.hidden_size)).astype(np.float32)
    ends[:, 0] = 0
    about = model.name, model.identity["revision"], model.model_type, f"seed {seed}"
    return ss.Slider(ends[0], *about, ends[1] if two_ended else None, Interval(0.8, 0.7, 0.9), (-0.5, 2.0))


def load_plain(folder):
    """As transformers alone gives it."""
    auto = _auto(transformers.AutoConfig.from_pretrained(folder))
    return auto.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").requires_grad_(False)


def _auto(config):
    """The larger checkpoints of some families hold a vision tower as well."""
    sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    return transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM


def _fields(kind):
    return {field.name for field in dataclasses.fields(kind)}


def _derives_head_size(kind):
    return isinstance(getattr(kind, "head_dim", None), property) or "kv_lora_rank" in _fields(kind)
