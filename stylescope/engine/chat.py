"""Chats to token ids and back: the chat template and the stop tokens, the same on both backends and on any day."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from stylescope.errors import StylescopeError

Message = Mapping[str, str]  # "role" and "content"
Prompt = str | Sequence[Message]

_DATE = datetime(2024, 7, 26)  # what Llama's templates fall back to
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_SYSTEM, _USER, _REPLY = "STYLESCOPE-SYSTEM", "STYLESCOPE-USER", "STYLESCOPE-REPLY"
_THINKING = re.compile(r"\A.*</think>\s*|<think>.*", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")  # what a byte that is not UTF-8 becomes
# Put inside a control token that was typed in a text, this keeps the tokenizer from recognising it. It is then dropped,
# as is any NUL in a text.
_BREAK = "\0"


class Chat:
    def __init__(self, tokenizer: Any, stop_tokens: Sequence[int] = (), context_length: int = 2**20) -> None:
        self.tokenizer, self.context_length = tokenizer, context_length
        self._template = _TODAY.sub(lambda call: repr(_DATE.strftime(call[2])), tokenizer.get_chat_template())
        added = tokenizer.added_tokens_decoder
        controls = {
            index: token.content
            for index, token in added.items()
            if token.special or (token.content.startswith("<") and token.content in self._template)
        }
        self._control = re.compile("|".join(map(re.escape, controls.values())) or "(?!)")
        self._break_token = self._tokenise([_BREAK])[0][-1:]
        self.think_token = next((index for index, token in added.items() if token.content == "<think>"), None)

        question = {"role": "user", "content": f"\t{_USER}\t"}
        [asked] = self._apply([[question]])
        [answered] = self._apply([[question, {"role": "assistant", "content": _REPLY}]], for_reply=False)
        before_reply, _, after_reply = answered.partition(_REPLY)
        lead = before_reply[len(asked) :] if before_reply.startswith(asked) and "<think>" not in before_reply else ""
        self._reply_lead = "" if lead.strip() else lead  # the space with which some templates start a reply
        self._opening = lead if self._control.search(lead) else ""  # such as the channel for final answers
        if asked.rstrip().endswith("<think>"):  # a template that always thinks gets an empty thought
            self._opening = "\n</think>\n\n"
        head, _, tail = (asked + self._opening).partition(_USER)
        self.head, self.tail = head.removesuffix("\t"), tail.removeprefix("\t")

        [ending] = self._tokenise([after_reply])
        self.end_of_turn: int = next((token for token in ending if token in controls), tokenizer.eos_token_id)
        self.stop_tokens = {*stop_tokens, self.end_of_turn, tokenizer.eos_token_id} - {None}
        try:
            self.has_system_turn = _SYSTEM in self._apply([[{"role": "system", "content": _SYSTEM}, question]])[0]
        except StylescopeError:
            self.has_system_turn = False

    def prompts(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        """Each chat, ready for the reply. A text is one user turn. Control tokens typed in a text stay text."""
        chats = [self._messages(prompt) for prompt in prompts]
        self._refuse_huge(max((turn["content"] for chat in chats for turn in chat), key=len, default=""))
        return self._ids(self._render(chats))

    def shown(self, prompt: Prompt) -> str:
        """The whole prompt as the model sees it, with whatever the template adds."""
        return self._render([self._messages(prompt)])[0].replace(_BREAK, "")

    def replies(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens that texts have as replies. On their own, some tokenizers would start them with a space."""
        [tail] = self._ids([self.tail])
        in_place = self._ids([self.tail + self._reply_lead + self._escaped(text) for text in texts])
        return [
            ids[len(tail) :] if ids[: len(tail)] == tail else self.encode([text])[0]  # it merged with the tail
            for text, ids in zip(texts, in_place, strict=True)
        ]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Plain text, with no template and no control tokens."""
        return self._ids([self._escaped(text) for text in texts])

    def decode(self, ids: Sequence[int]) -> str:
        text = self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return _THINKING.sub("", text)

    def token_text(self, token: int) -> str:
        return self.tokenizer.decode([token], clean_up_tokenization_spaces=False)

    def _messages(self, prompt: Prompt) -> list[dict[str, str]]:
        """A model with no system turn gets that text at the start of the next user turn."""
        if isinstance(prompt, str):
            return [{"role": "user", "content": prompt}]
        if not isinstance(prompt, list | tuple) or not all(map(_is_message, prompt)):
            raise StylescopeError(
                'a prompt is a text, or a list of messages such as {"role": "user", "content": "Hi"}, '
                "whose roles are system, user or assistant"
            )
        chat = [{"role": turn["role"], "content": turn["content"]} for turn in prompt]
        if not chat or chat[-1]["role"] != "user":
            raise StylescopeError("a chat does not end with a user's turn; add the message to reply to")
        for place in reversed(range(len(chat))):
            if chat[place]["role"] == "system" and not self.has_system_turn:
                user = next(turn for turn in chat[place:] if turn["role"] == "user")
                user["content"] = f"{chat.pop(place)['content']}\n\n{user['content']}"
        return chat

    def _render(self, chats: list[list[dict[str, str]]]) -> list[str]:
        escaped = [[turn | {"content": self._escaped(turn["content"])} for turn in chat] for chat in chats]
        return [text + self._opening for text in self._apply(escaped)] if chats else []

    def _apply(self, chats: list[list[dict[str, str]]], for_reply: bool = True) -> list[str]:
        try:
            return self.tokenizer.apply_chat_template(
                chats,
                tokenize=False,
                add_generation_prompt=for_reply,
                enable_thinking=False,
                chat_template=self._template,
            )
        except TemplateError as error:
            raise StylescopeError(f"the model's chat template refuses a chat: {error}") from None

    def _escaped(self, text: str) -> str:
        if _SURROGATE.search(text):
            raise StylescopeError("a text holds bytes that are not UTF-8; set the terminal or the file to UTF-8")
        return self._control.sub(lambda control: control[0][0] + _BREAK + control[0][1:], text)

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [
            [token for token in ids if token not in self._break_token] if _BREAK in text else ids
            for text, ids in zip(texts, self._tokenise(texts), strict=True)
        ]

    def _tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        # The template holds any BOS, so the tokenizer must add none.
        return self.tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"] if texts else []

    def _refuse_huge(self, text: str) -> None:
        """Before a batch of such texts is tokenised, which would take gigabytes."""
        most = self.context_length
        if len(text) > most and len(self.encode([text[: 8 * most]])[0]) > most:
            raise StylescopeError(
                f'the prompt "{" ".join(text[:40].split())}..." is past the context of the model '
                f"({most:,} tokens); shorten it"
            )


def _is_message(turn: Any) -> bool:
    return (
        isinstance(turn, Mapping)
        and turn.get("role") in ("system", "user", "assistant")
        and isinstance(turn.get("content"), str)
    )
