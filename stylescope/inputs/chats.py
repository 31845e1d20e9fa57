"""Chats in the layouts that they are published in, as lists of {"role", "content"} messages."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs.fields import Fields, is_blank, is_list, text_of

Message = dict[str, str]
Exchange = tuple[list[Message], str, str]  # the history, a user's turn, and the reply

CHAT_COLUMNS = ("messages", "conversations", "conversation")  # OpenAI's, ShareGPT's and LMSYS's
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bard", "bing", "model", "bot", "ai"), "assistant"),
}


def as_prompt(history: Sequence[Message], text: str) -> str | list[Message]:
    """What the engine takes. With no history it is the bare text, which is also how saved runs key it."""
    return [*history, message("user", text)] if history else text


def transcript(history: Sequence[Message], text: str) -> str:
    """The same as one text, to show or to tell chats apart."""
    turns = [*history, message("user", text)]
    return "\n\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in turns) if history else text


def message(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def is_chat(value: Any) -> bool:
    first = Fields.of(value[0]) if is_list(value) and value else None
    return isinstance(first, Fields) and all(first.find(keys) for keys in (("role", "from"), ("content", "value")))


def read_chat(value: Any, name: str) -> list[Message]:
    """A list of messages, or a table's cell that holds one as JSON. Roles other than the three keep their names."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError, RecursionError:
            raise StylescopeError(f"{name!r} is not valid JSON; give it a list of messages") from None
    turns = [Fields.of(turn) for turn in (value if is_list(value) else [None])]
    if not all(isinstance(turn, Fields) and turn.value("role", "from") for turn in turns):
        raise StylescopeError(
            f"{name!r} holds a list or an object, but no chat; give each message a role and a content"
        )
    roles = [text_of(turn.value("role", "from"), "role").casefold() for turn in turns]
    contents = [_content(turn.value("content", "value"), name) for turn in turns]
    chat = [message(_ROLES.get(role, role), text) for role, text in zip(roles, contents, strict=True)]
    return [turn for turn in chat if turn["content"] or turn["role"] == "user"]  # a call to a tool has no text


def earlier_turns(record: Fields, with_system: bool) -> list[Message]:
    """A `system` text and a `history`, which some layouts keep beside the turns themselves."""
    system = text_of(record.value("system"), "system") if with_system else ""
    history = record.value("history")
    turns = [message("system", system)] if system else []
    if is_chat(history):
        return turns + read_chat(history, "history")
    for pair in map(Fields.of, history if is_list(history) else []):  # Alpaca's [question, reply]
        if not is_list(pair) or len(pair) != 2:
            raise StylescopeError("'history' holds neither messages nor [question, reply] pairs; mend or rename it")
        turns += [message("user", text_of(pair[0], "history")), message("assistant", text_of(pair[1], "history"))]
    return turns


def last_question(chat: list[Message]) -> Exchange:
    asked = [place for place, turn in enumerate(chat) if turn["role"] == "user"]
    if not asked:
        raise StylescopeError("the chat has no turn by the user; add one, or delete the chat")
    return chat[: asked[-1]], chat[asked[-1]]["content"], ""


def replies(chat: list[Message], with_greetings: bool) -> Iterator[Exchange]:
    """Each reply, with the user's last turn before it; a greeting has none."""
    history: list[Message] = []
    question = None
    for place, turn in enumerate(chat):
        if turn["role"] == "user":
            history, question = chat[:place], turn["content"]
        elif turn["role"] == "assistant" and (with_greetings or question is not None):
            yield history, question or "", turn["content"]


def check_history(history: list[Message]) -> None:
    for turn in history:
        if not turn["content"]:
            raise StylescopeError("the chat has an empty turn; fill it in, or delete it")
        if turn["role"] not in _ROLES:
            raise StylescopeError(
                f"the chat has a turn by {turn['role'][:20]!r}, and a model is given only system, user and assistant "
                "turns; rename or delete it"
            )


def _content(value: Any, name: str) -> str:
    if not is_list(value):
        return text_of(value, name)
    parts = [part.value("text") if isinstance(part, Fields) else part for part in map(Fields.of, value)]
    if None in parts:
        raise StylescopeError(f"{name!r} holds a part that is not text, such as an image; delete it")
    return "\n\n".join(text_of(part, name) for part in parts if not is_blank(part))
