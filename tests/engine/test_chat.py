import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import CHATML, SPECIAL, tiny_tokenizer
from tokenizers import processors

import stylescope as ss
from stylescope.engine.chat import Chat
from stylescope.engine.requests import Request

CHAT = Chat(tiny_tokenizer())
START, END, BOS = 1, 2, 3


def plain_ids(tokenizer, text):
    return tokenizer.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)["input_ids"]


@pytest.mark.parametrize("template", [CHATML, CHATML.replace("m.content", "m.content | trim")])
@pytest.mark.parametrize("text", ["Hello", "  spaced\n\n", "naïve 日本語 {{ braces }}"])
def test_a_prompt_is_what_the_template_gives(template, text):
    tokenizer = tiny_tokenizer(template)
    assert Chat(tokenizer).prompts([text]) == [plain_ids(tokenizer, text)]


def test_one_bos_when_template_and_tokenizer_both_add_it():
    tokenizer = tiny_tokenizer("{{ bos_token }}" + CHATML)
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<bos> $A", special_tokens=[("<bos>", BOS)]
    )
    assert tokenizer.encode("x")[0] == BOS
    assert Chat(tokenizer).prompts(["x"])[0].count(BOS) == 1


def test_no_system_turn_is_sent_and_the_date_is_fixed():
    template = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}{{ strftime_now('%Y') }}"
    assert Chat(tiny_tokenizer(template + CHATML)).head.startswith("2024<")


@given(st.lists(st.sampled_from([*SPECIAL, "assistant\n", "a", " ", "<", "é"])).map("".join))
def test_typed_control_tokens_stay_text(text):
    [prompt], [alone] = CHAT.prompts([text]), CHAT.encode([text])
    assert [token for token in prompt if token < len(SPECIAL)] == [START, END, START]
    assert CHAT.decode(prompt) == f"user\n{text}\nassistant\n"
    assert CHAT.decode(alone) == text


def test_an_undecodable_argument_gets_a_message():
    with pytest.raises(ss.StylescopeError, match="not UTF-8"):
        CHAT.prompts(["caf\udce9"])


def test_a_reply_stops_at_the_end_of_turn_and_at_the_models_own_stops(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [7, 9]}))
    chat = Chat.load(folder)
    assert (chat.end_of_turn, chat.stop_tokens) == (END, {0, END, 7, 9})


def test_the_models_own_sampling_settings_are_ignored(tiny_folder, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    (folder / "generation_config.json").write_text(
        json.dumps({"do_sample": True, "top_k": 1, "repetition_penalty": 9.0})
    )
    requests = [Request(tiny_model.chat.prompts(["Hi"])[0])] * 3
    found, expected = (
        model.generate(requests, 8, 1.0) for model in (ss.load_model(folder, "torch", "float32"), tiny_model)
    )
    assert [reply.token_ids for reply in found] == [reply.token_ids for reply in expected]


def test_thinking_is_off_and_never_part_of_a_reply():
    optional = CHATML + "{% if add_generation_prompt and enable_thinking is false %}<think></think>{% endif %}"
    assert Chat(tiny_tokenizer(optional)).tail.endswith("<think></think>")
    always = Chat(tiny_tokenizer(CHATML + "{% if add_generation_prompt %}<think>\n{% endif %}"))
    assert always.tail.endswith("</think>\n\n")
    thoughts = CHAT.encode(["<think>hm</think>\n\nYes.", "<think>cut off"])
    assert [CHAT.decode(ids) for ids in thoughts] == ["Yes.", ""]


def test_a_thought_cannot_be_opened(tiny_model, monkeypatch):
    requests = [Request(tiny_model.chat.prompts(["Hi"])[0])]
    favourite = tiny_model.generate(requests, 1)[0].token_ids[0]
    monkeypatch.setattr(tiny_model.chat, "think_token", favourite)
    assert favourite not in tiny_model.generate(requests, 8)[0].token_ids
