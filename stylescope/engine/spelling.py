"""A reply's text, in pieces as its tokens come."""

from collections.abc import Sequence

from stylescope.engine.chat import Chat


class Speller:
    """The text ends before the first of `stops`, so what may be the start of one is held back."""

    def __init__(self, chat: Chat, stops: Sequence[str] = ()) -> None:
        self.chat, self.stops = chat, stops
        self.ids: list[int] = []
        self.stopped = False
        self._text, self._shown = "", 0

    def add(self, token: int) -> str:
        self.ids.append(token)
        text = self._text = self.chat.decode(self.ids)
        if ends := [text.index(stop) for stop in self.stops if stop in text]:
            self._text, self.stopped = text[: min(ends)], True
            return self.rest()
        # A character can take several tokens, and a thought that opens a reply is dropped.
        whole = "" if "<think>".startswith(text.lstrip()) else text.rstrip("\ufffd")
        held = [size for stop in self.stops for size in range(1, len(stop)) if whole.endswith(stop[:size])]
        return self._up_to(len(whole) - max(held, default=0))

    def rest(self) -> str:
        return self._up_to(len(self._text))

    def _up_to(self, end: int) -> str:
        piece, self._shown = self._text[self._shown : end], max(self._shown, end)
        return piece
