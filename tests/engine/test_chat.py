import json
import shutil

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tiny import CHATML, SPECIAL, tiny_tokenizer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import stylescope as ss
from stylescope.engine.chat import Chat
from stylescope.engine.requests import Request

CHAT = Chat(tiny_tokenizer())
START, END, BOS = 1, 2, 3


def reasoner():
    tokenizer = tiny_tokenizer(CHATML + "{% if add_generation_prompt %}<think>\n{% endif %}")
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    return Chat(tokenizer)


REASONER = reasoner()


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
    chat = ss.load_model(folder).chat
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
    assert REASONER.tail.endswith("</think>\n\n")
    thoughts = CHAT.encode(["<think>hm</think>\n\nYes.", "<think>cut off"])
    assert [CHAT.decode(ids) for ids in thoughts] == ["Yes.", ""]


@given(st.lists(st.sampled_from(["<think>", "</think>", "a", "\n"])).map("".join))
def test_a_typed_mark_survives(text):
    for chat in (CHAT, REASONER):
        assert chat.text(*chat.encode([text])) == text and text in chat.text(*chat.prompts([text]))
        assert chat.decode(*chat.replies([f"Type {text}"])) == f"Type {text}"


def test_with_thinking_on_the_model_writes_its_own_thought_in_its_own_tokens():
    chat, reply = REASONER.thinking(), "<think>hm</think>Type <think>."
    assert chat.shown("Hi").endswith("assistant\n") and REASONER.shown("Hi").endswith("</think>\n\n")
    [ids] = chat.replies([reply])
    assert (ids[0], ids.count(ids[0]), chat.think_token) == (REASONER.think_token, 1, None)
    assert (chat.decode(ids), REASONER.decode(ids)) == (reply, "Type <think>.")


def test_a_thought_cannot_be_opened(tiny_model, monkeypatch):
    requests = [Request(tiny_model.chat.prompts(["Hi"])[0])]
    favourite = tiny_model.generate(requests, 1)[0].token_ids[0]
    monkeypatch.setattr(tiny_model.chat, "think_token", favourite)
    assert favourite not in tiny_model.generate(requests, 8)[0].token_ids


HISTORY = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Bye"},
]


def test_a_chat_is_what_the_template_gives():
    expected = CHAT.tokenizer.apply_chat_template(HISTORY, add_generation_prompt=True)["input_ids"]
    assert CHAT.prompts([HISTORY]) == [expected]


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + CHATML,
        CHATML.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_a_system_turn_that_the_template_lacks_is_folded_into_the_users(template):
    chat = Chat(tiny_tokenizer(template))
    assert chat.shown(HISTORY).startswith("<|im_start|>user\nBe kind.\n\nHi<|im_end|>") and not chat.has_system_turn
    assert HISTORY[1]["content"] == "Hi"


def test_a_template_that_refuses_a_chat_is_quoted():
    chat = Chat(
        tiny_tokenizer("{% if messages[3:] %}{{ raise_exception('Roles must alternate') }}{% endif %}" + CHATML)
    )
    with pytest.raises(ss.StylescopeError, match="refuses a chat: Roles must alternate"):
        chat.prompts([HISTORY])


def test_a_reply_goes_straight_to_the_channel_for_answers():
    """As in gpt-oss, whose generation prompt leaves the model to choose between reasoning and answering."""
    template = (
        "{% for m in messages %}<|im_start|>{{ m.role }}{% if m.role == 'assistant' %}<bos>final{% endif %}"
        ":{{ m.content }}<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{% endif %}"
    )
    assert Chat(tiny_tokenizer(template)).shown("Hi").endswith("<|im_start|>assistant<bos>final:")


@pytest.mark.parametrize("scheme", ["always", "first"])
@pytest.mark.parametrize("before_reply", ["assistant\n", ""])
def test_a_tokenizer_that_adds_a_space_gives_the_templates_tokens(scheme, before_reply):
    pieces = ["<s>", "</s>", "<0x00>", "▁", "\n", *map(chr, range(33, 127))]
    inner = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, [], byte_fallback=True))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.Metaspace(prepend_scheme=scheme), decoders.Metaspace()
    opening = "{% if m.role == 'assistant' %}" + before_reply + "{% endif %}"
    template = "{% for m in messages %}<s>" + opening + "{{ m.content }}</s>{% endfor %}"
    template += "{% if add_generation_prompt %}<s>" + before_reply + "{% endif %}"
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="</s>", chat_template=template
    )
    chat = Chat(tokenizer)
    whole = tokenizer.apply_chat_template(HISTORY[1:3])["input_ids"]
    assert [*chat.prompts(["Hi"])[0], *chat.replies(["Hello."])[0], chat.end_of_turn] == whole
    assert "a<s>b" in chat.decode(chat.prompts(["a<s>b"])[0])
