"""The columns that a command wants, and where each is found in the layouts that people bring."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs import chats
from stylescope.inputs.chats import CHAT_COLUMNS, Message
from stylescope.inputs.fields import Fields, is_list, key, text_of

# Other names for the user's turn and for the reply. An earlier group wins; two names of one group are ambiguous.
_QUESTIONS = (("question", "problem", "instruction", "query"), ("input",))
_REPLIES = (("completion", "output", "response", "reply", "solution"), ("answer",))
_BESIDE_A_QUESTION = ("input", "context", "system", "history", "turns", "questionid")
_TEXT_NAMES = {"text", "prompt", *_BESIDE_A_QUESTION, *(name for group in _QUESTIONS + _REPLIES for name in group)}
_ALPACA = {"instruction", "input", "output"}  # published with a `text` that repeats all three in a template
_NAMES_SHOWN = 8


class Columns:
    """`question` and `reply` say which wanted column a user's turn fills, and which the reply to it. `named` gives
    the user's own name for any column, and `option` is how they do that."""

    def __init__(
        self,
        required: Sequence[str],
        optional: Sequence[str],
        question: str | None,
        reply: str | None,
        named: Mapping[str, str],
        option: str,
    ) -> None:
        self.required, self.wanted = required, [*required, *optional]
        self.question, self.reply, self.named, self.option = question, reply, named, option
        if unread := min(named.keys() - self.wanted, default=None):
            raise StylescopeError(
                f"no {unread} column is read here; with {option}, name one of {', '.join(self.wanted)}"
            )
        self._keys = {column: self._spellings(column) for column in self.wanted}
        self._from_chats = {question, reply} - {None, *named}  # the columns that a chat can stand in for
        self._known = {name for groups in self._keys.values() for group in groups for name in group}
        self._known.update(CHAT_COLUMNS if self._from_chats else (), _BESIDE_A_QUESTION if question else ())

    def knows(self, name: str) -> bool:
        return key(name) in self._known

    def may_read(self, name: str) -> bool:
        return self.knows(name) or key(name) in _ALPACA

    def is_required(self, name: str) -> bool:
        return any(key(name) in group for column in self.required for group in self._keys[column])

    def may_hold_prose(self, name: str) -> bool:
        return key(name) in _TEXT_NAMES or self.is_required(name)

    def lacking(self, names: Sequence[str]) -> list[str]:
        """The required columns that a header with these names does not give."""
        keys = set(map(key, names))
        given = {column for column in self.required if any(keys.intersection(group) for group in self._keys[column])}
        if keys.intersection(CHAT_COLUMNS):
            given.update(column for column in self.required if column in self._from_chats)
        if "turns" in keys and self.question in self._from_chats:
            given.add(str(self.question))
        return [column for column in self.required if column not in given]

    def refusal(self, names: Sequence[str]) -> str:
        if not (lacking := self.lacking(names)):
            return "this looks like a header, but so do the rows above it; delete those"
        wanted = " or ".join(repr(self.named.get(column, column)) for column in lacking)
        found = ", ".join(repr(name.strip()[:40]) for name in names[:_NAMES_SHOWN])
        how = "NAME" if lacking[0] == "text" else f"{lacking[0]}=NAME"
        cure = f"name yours with {self.option} {how}" if self.option else "rename one"
        return f"no column named {wanted} among {found}; {cure}, or add a header row"

    def rows(self, record: Any) -> Iterator[dict[str, Any]]:
        """One row, or one for each reply of a chat. A row has a `history` only if turns came before its question."""
        record = self._as_fields(record)
        found = {column: field for column in self.wanted if (field := self._find(record, column))}
        if not found.keys() >= {*self.required, *self.named}:
            names = [name for name, _ in record]
            if self.lacking(names):
                raise StylescopeError(self.refusal(names))
            if absent := min(self.named.keys() - found.keys(), default=None):
                raise StylescopeError(f"no column named {self.named[absent]!r}; check the name given to {self.option}")
        chat = self._chat(record, found)
        row: dict[str, Any] = dict.fromkeys(self.wanted, "")
        for column, (name, value) in found.items():
            if chat is None or column not in (self.question, self.reply):
                row[column] = text_of(value, name)
        if chat is None:
            yield self._plain(record, row, found)
            return
        if row.get("id") == "" and record.find(["turns"]):
            row["id"] = text_of(record.value("questionid"), "question_id")
        exchanges = list(chats.replies(chat, with_greetings=not self.question)) if self.reply else []
        for history, question, reply in exchanges or [chats.last_question(chat)]:
            filled = {column: text for column, text in ((self.question, question), (self.reply, reply)) if column}
            yield _with_history(row | filled, history if self.question else [])

    def _spellings(self, column: str) -> list[set[str]]:
        if column in self.named:
            return [{key(self.named[column])}]
        groups = [(key(column), "prompt"), *_QUESTIONS] if column == self.question else [(key(column),)]
        others = {key(self.named.get(other, other)) for other in self.wanted if other != column}
        return [set(group) - others for group in (*groups, *(_REPLIES if column == self.reply else ()))]

    def _as_fields(self, record: Any) -> Fields:
        if isinstance(record, Fields):
            is_alpaca = len(record) > len(_ALPACA) and {key(name) for name, _ in record} >= _ALPACA
            drop_text = is_alpaca and "text" in self._from_chats
            return Fields(field for field in record if key(field[0]) != "text") if drop_text else record
        if self._from_chats and chats.is_chat(record):
            return Fields([("messages", record)])
        if len(self.required) > 1 or is_list(record) or any(key(name) != own for own, name in self.named.items()):
            wanted = " and ".join(repr(self.named.get(column, column)) for column in self.required)
            raise StylescopeError(f"has no column names; give each row {wanted}")
        return Fields([(self.required[0], record)])

    def _find(self, record: Fields, column: str) -> tuple[str, Any] | None:
        return next(filter(None, map(record.find, self._keys[column])), None)

    def _chat(self, record: Fields, found: Mapping[str, tuple[str, Any]]) -> list[Message] | None:
        """None where the question and the reply are plain cells."""
        roles = {column: role for column, role in ((self.question, "user"), (self.reply, "assistant")) if column}
        fields = [(role, *found[column]) for column, role in roles.items() if column in found]
        chat: list[Message] = []
        if any(is_list(value) for _, _, value in fields):
            for role, name, value in fields:
                turns = chats.read_chat(value, name) if is_list(value) else [chats.message(role, text_of(value, name))]
                # A reply's list may repeat the question.
                chat = turns if any(turn["role"] == "user" for turn in turns) else chat + turns
        elif len(fields) == len(roles):
            return None
        elif messages := record.find(CHAT_COLUMNS):
            chat = chats.read_chat(messages[1], messages[0])
        else:  # MT-Bench: the later turns follow up on replies that it does not hold
            turns = record.value("turns")
            chat = [chats.message("user", text_of(turns[0] if is_list(turns) and turns else turns, "turns"))]
        return chats.earlier_turns(record, with_system=True) + chat if self.question else chat

    def _plain(self, record: Fields, row: dict[str, Any], found: Mapping[str, tuple[str, Any]]) -> dict[str, Any]:
        if self.question is None:
            return row
        is_instruction = key(found[self.question][0]) == "instruction"
        if is_instruction and (extra := text_of(record.value("input", "context"), "input")):
            row[self.question] += f"\n\n{extra}"
        return _with_history(row, chats.earlier_turns(record, with_system=is_instruction))


def _with_history(row: dict[str, Any], history: list[Message]) -> dict[str, Any]:
    chats.check_history(history)
    return row | {"history": history} if history else row
