"""Text to token ids and back: the chat template and the stop tokens, the same on both backends and on any day."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs.files import undecoded_at

_DATE = datetime(2024, 7, 26)  # what Llama's templates fall back to
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_USER, _REPLY = "STYLESCOPE-USER", "STYLESCOPE-REPLY"
_THINKING = re.compile(r"\A.*</think>\s*|<think>.*", re.DOTALL)


class Chat:
    def __init__(self, tokenizer: Any, stop_tokens: Sequence[int] = ()) -> None:
        self.tokenizer = tokenizer
        self._template = _TODAY.sub(lambda call: repr(_DATE.strftime(call[2])), tokenizer.get_chat_template())
        question = {"role": "user", "content": f"\t{_USER}\t"}
        head, tail = self._render([question], add_generation_prompt=True).split(_USER)
        self._trims = not head.endswith("\t")
        self.head, self.tail = head.removesuffix("\t"), tail.removeprefix("\t")
        if self.tail.rstrip().endswith("<think>"):  # a template that always thinks gets an empty thought
            self.tail += "\n</think>\n\n"

        added = tokenizer.added_tokens_decoder
        markers = {
            index: token.content
            for index, token in added.items()
            if token.special or (token.content.startswith("<") and token.content in self._template)
        }
        # A marker's first character, encoded apart from the rest, keeps the tokenizer from recognising it.
        halves = self._ids([half for text in markers.values() for half in (text[:1], text[1:])])
        self._spelt_out = {index: halves[2 * n] + halves[2 * n + 1] for n, index in enumerate(markers)}
        self._head_markers, self._tail_markers = (
            sum(token in markers for token in ids) for ids in self._ids([self.head, self.tail])
        )

        answered = self._render([question, {"role": "assistant", "content": _REPLY}], add_generation_prompt=False)
        after_reply = self._ids([answered.split(_REPLY)[-1]])[0]
        self.end_of_turn: int = next((token for token in after_reply if token in markers), tokenizer.eos_token_id)
        self.stop_tokens = {*stop_tokens, self.end_of_turn, tokenizer.eos_token_id} - {None}
        self.think_token = next((index for index, token in added.items() if token.content == "<think>"), None)

    @classmethod
    def load(cls, folder: Path, trust_remote_code: bool = False, name: str | None = None) -> "Chat":
        from transformers import AutoTokenizer, PreTrainedConfig

        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
        if not tokenizer.chat_template:
            raise StylescopeError(f"{name or folder} has no chat template; use its instruct or chat version")
        stops: list[int] = []
        for file in ("config.json", "generation_config.json"):
            listed = PreTrainedConfig.get_config_dict(folder, _configuration_file=file)[0].get("eos_token_id")
            stops += [listed] if isinstance(listed, int) else listed or []
        return cls(tokenizer, stops)

    def prompts(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text as one user turn, ready for the reply. Control tokens typed in a text stay text."""
        turns = [self.head + (text.strip() if self._trims else text) + self.tail for text in texts]
        return [self._spell_out(ids, self._head_markers, self._tail_markers) for ids in self._ids(turns)]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Plain text, with no template and no control tokens."""
        return [self._spell_out(ids, 0, 0) for ids in self._ids(texts)]

    def decode(self, ids: Sequence[int]) -> str:
        text = self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return _THINKING.sub("", text)

    def token_text(self, token: int) -> str:
        return self.tokenizer.decode([token], clean_up_tokenization_spaces=False)

    def _render(self, messages: list[dict[str, str]], add_generation_prompt: bool) -> str:
        return self.tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=add_generation_prompt,
            enable_thinking=False,
            chat_template=self._template,
        )

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        if any(undecoded_at(text) >= 0 for text in texts):
            raise StylescopeError("a text holds bytes that are not UTF-8; set the terminal or the file to UTF-8")
        # The template holds any BOS, so the tokenizer must add none.
        return self.tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"] if len(texts) else []

    def _spell_out(self, ids: list[int], keep_first: int, keep_last: int) -> list[int]:
        markers = [place for place, token in enumerate(ids) if token in self._spelt_out]
        for place in reversed(markers[keep_first : len(markers) - keep_last]):
            ids[place : place + 1] = self._spelt_out[ids[place]]
        return ids
