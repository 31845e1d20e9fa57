"""Chats to token ids and back: the chat template and the stop tokens, the same on both backends and on any day."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from jinja2 import TemplateError

from stylescope.errors import StylescopeError

Message = Mapping[str, str]  # "role" and "content"
Prompt = str | Sequence[Message]

_DATE = datetime(2024, 7, 26)  # what Llama's templates fall back to
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_SYSTEM, _USER, _REPLY = "STYLESCOPE-SYSTEM", "STYLESCOPE-USER", "STYLESCOPE-REPLY"
_THINK, _END_THINK = "<think>", "</think>"
# Only at its start is the mark a reply's own thought. Anywhere else, the reply is talking about the mark.
_THOUGHT = re.compile(rf"\A\s*+{_THINK}(?:.*?{_END_THINK}\s*|.*)", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")  # what a byte that is not UTF-8 becomes
# Put inside a control token that was typed in a text, this keeps the tokenizer from recognising it. It is then dropped,
# as is any NUL in a text.
_BREAK = "\0"


class Chat:
    def __init__(
        self, tokenizer: Any, stop_tokens: Sequence[int] = (), context_length: int = 2**20, thinks: bool = False
    ) -> None:
        self.tokenizer, self.context_length, self.thinks = tokenizer, context_length, thinks
        self._template = _TODAY.sub(lambda call: repr(_DATE.strftime(call[2])), tokenizer.get_chat_template())
        added = tokenizer.added_tokens_decoder
        controls = {
            index: token.content
            for index, token in added.items()
            if token.special or (token.content.startswith("<") and token.content in self._template)
        }
        self._control = re.compile("|".join(map(re.escape, controls.values())) or "(?!)")
        self._break_token = self._tokenise([_BREAK])[0][-1:]
        marks = {token.content: index for index, token in added.items() if token.content in (_THINK, _END_THINK)}
        self._special_marks = {index for index in marks.values() if added[index].special}
        self.think_token = None if thinks else marks.get(_THINK)  # which is never sampled

        question = {"role": "user", "content": f"\t{_USER}\t"}
        [asked] = self._apply([[question]])
        [answered] = self._apply([[question, {"role": "assistant", "content": _REPLY}]], for_reply=False)
        before_reply, _, after_reply = answered.partition(_REPLY)
        lead = before_reply[len(asked) :] if before_reply.startswith(asked) and _THINK not in before_reply else ""
        self._reply_lead = "" if lead.strip() else lead  # the space with which some templates start a reply
        self._opening = lead if self._control.search(lead) else ""  # such as the channel for final answers
        if asked.rstrip().endswith(_THINK):  # a template that always thinks gets an empty thought
            self._opening = f"\n{_END_THINK}\n\n"
        head, _, tail = (asked + self._opening).partition(_USER)
        self.head, self.tail = head.removesuffix("\t"), tail.removeprefix("\t")

        [ending] = self._tokenise([after_reply])
        self.end_of_turn: int = next((token for token in ending if token in controls), tokenizer.eos_token_id)
        self.stop_tokens = {*stop_tokens, self.end_of_turn, tokenizer.eos_token_id} - {None}
        try:
            self.has_system_turn = _SYSTEM in self._apply([[{"role": "system", "content": _SYSTEM}, question]])[0]
        except StylescopeError:
            self.has_system_turn = False

    def thinking(self) -> Chat:
        """The same, for replies that may open with a thought: the model writes it whole, marks included."""
        return Chat(self.tokenizer, list(self.stop_tokens), self.context_length, thinks=True)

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
        replies = [self._as_reply(text) for text in texts]
        in_place = self._ids([self.tail + self._reply_lead + reply for reply in replies])
        return [
            ids[len(tail) :] if ids[: len(tail)] == tail else self._ids([reply])[0]  # it merged with the tail
            for reply, ids in zip(replies, in_place, strict=True)
        ]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Plain text, with no template and no control tokens."""
        return self._ids([self._escaped(text) for text in texts])

    def decode(self, ids: Sequence[int]) -> str:
        """A reply's text. A model that has no token for the mark can still spell out a thought, which is dropped."""
        return self.text(ids) if self.thinks else without_thought(self.text(ids))

    def text(self, ids: Sequence[int]) -> str:
        """All that the tokens say, but for control tokens: the reverse of `encode`."""
        return "".join(
            self.tokenizer.decode(list(run), skip_special_tokens=not is_mark, clean_up_tokenization_spaces=False)
            for is_mark, run in groupby(ids, self._special_marks.__contains__)
        )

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
            texts = self.tokenizer.apply_chat_template(
                chats,
                tokenize=False,
                add_generation_prompt=for_reply,
                enable_thinking=self.thinks,
                chat_template=self._template,
            )
        except TemplateError as error:
            raise StylescopeError(f"the model's chat template refuses a chat: {error}") from None
        if self.thinks:  # whether to open a thought is left to the model
            return [text.rpartition(_THINK)[0] if text.rstrip().endswith(_THINK) else text for text in texts]
        return texts

    def _as_reply(self, text: str) -> str:
        """Escaped, but for the two marks of its own thought."""
        escaped = self._escaped(text)
        if self.thinks and has_thought(text):
            for mark in (_THINK, _END_THINK):
                escaped = escaped.replace(self._escaped(mark), mark, 1)
        return escaped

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


def has_thought(reply: str) -> bool:
    return reply.lstrip().startswith(_THINK)


def without_thought(reply: str) -> str:
    """Empty if the thought never ends."""
    return _THOUGHT.sub("", reply)


def _is_message(turn: Any) -> bool:
    return (
        isinstance(turn, Mapping)
        and turn.get("role") in ("system", "user", "assistant")
        and isinstance(turn.get("content"), str)
    )
