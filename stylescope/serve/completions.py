"""`/v1/models` and `/v1/chat/completions`."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from stylescope.engine.live import Stream
from stylescope.engine.public import requests_for
from stylescope.engine.spelling import Speller
from stylescope.errors import StylescopeError
from stylescope.serve.protocol import Completion, Refusal
from stylescope.serve.shelf import Shelf
from stylescope.serve.worker import Worker
from stylescope.sliders.sampling import SLIDER_TEMPERATURE, TOP_P

DEFAULT_TOKENS = 2048
_AS_GOOD_AS_GREEDY = 1e-4  # a temperature or a top-p under this


class Completions:
    def __init__(self, worker: Worker, shelf: Shelf) -> None:
        self.worker, self.shelf, self.model, self.started = worker, shelf, worker.model, int(time.time())
        self.name = Path(self.model.name).name if Path(self.model.name).is_absolute() else self.model.name
        self.routes = [
            Route("/v1/models", self.models),
            Route("/v1/models/{name:path}", self.one_model),
            Route("/v1/chat/completions", self.complete, methods=["POST"]),
        ]

    async def models(self, _: Request) -> Response:
        return JSONResponse(
            {"object": "list", "data": [self._entry(name) for name in [self.name, *self.shelf.sliders]]}
        )

    async def one_model(self, request: Request) -> Response:
        self._sliders_of(request.path_params["name"])
        return JSONResponse(self._entry(request.path_params["name"]))

    async def complete(self, request: Request) -> Response:
        body = await Completion.read(request)
        reply = _Reply(
            self._stream(body), body, Speller(self.model.chat, [body.stop] if isinstance(body.stop, str) else body.stop)
        )
        self.worker.chat(reply.stream)
        pieces = reply.pieces(request)
        first = await anext(pieces)  # so that a failure to start gets its own status
        about = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": body.model or self.name,
        }
        if body.stream:
            events = reply.events(about | {"object": "chat.completion.chunk"}, first, pieces)
            return StreamingResponse(events, media_type="text/event-stream", headers={"Cache-Control": "no-store"})
        message = {"role": "assistant", "content": first + "".join([piece async for piece in pieces]), "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reply.finish_reason}
        return JSONResponse(about | {"object": "chat.completion", "choices": [choice], "usage": reply.usage})

    def _entry(self, name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": self.started, "owned_by": "stylescope"}

    def _sliders_of(self, name: str) -> dict[str, float]:
        """A model's name is the model's own, a slider's, or SLIDER:STRENGTH."""
        if name in self.shelf.sliders:
            return {name: 1.0}
        if name in (self.name, self.model.name):
            return {}
        slider, _, strength = name.rpartition(":")
        with suppress(ValueError):
            if slider in self.shelf.sliders:
                return {slider: float(strength)}
        raise Refusal(404, f"there is no model {name[:80]!r}; /v1/models lists them", "model_not_found", "model")

    def _stream(self, body: Completion) -> Stream:
        slider = self.shelf.mix(self._sliders_of(body.model or self.name) | body.sliders)
        seed = secrets.randbits(63) if body.seed is None else body.seed % 2**64
        [request] = requests_for(self.model, [body.chat], seed, slider)
        if len(limits := {body.max_tokens, body.max_completion_tokens} - {None}) > 1:
            raise Refusal(400, "max_tokens and max_completion_tokens differ; give one", param="max_tokens")
        room = max(1, min(DEFAULT_TOKENS, self.model.context_length - len(request.prompt)))
        try:
            self.model.check_fits([request.prompt], limit := next(iter(limits), None) or room)
        except StylescopeError as error:
            message = str(error).replace(self.model.name, self.name)
            raise Refusal(400, message, "context_length_exceeded", "messages") from None
        temperature = SLIDER_TEMPERATURE if body.temperature is None else body.temperature
        top_p = TOP_P if body.top_p is None else body.top_p
        if min(temperature, top_p) < _AS_GOOD_AS_GREEDY:
            temperature, top_p = 0, 1
        return Stream(request, limit, temperature, top_p, lambda _: None)


class _Reply:
    """One stream, as the event loop sees it."""

    def __init__(self, stream: Stream, body: Completion, speller: Speller) -> None:
        self.stream, self.body, self.speller = stream, body, speller
        self._heard: asyncio.Queue[int | Exception | None] = asyncio.Queue()
        loop, heard = asyncio.get_running_loop(), self._heard

        def hear(token: int | Exception | None) -> None:
            loop.call_soon_threadsafe(heard.put_nowait, token)

        stream.hear = hear

    @property
    def finish_reason(self) -> str:
        return "length" if len(self.speller.ids) == self.stream.max_new_tokens and not self.speller.stopped else "stop"

    @property
    def usage(self) -> dict[str, Any]:
        read, written = len(self.stream.request.prompt), len(self.speller.ids)
        counts = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return counts | {"prompt_tokens_details": {"cached_tokens": self.stream.remembered}}

    async def pieces(self, request: Request) -> AsyncIterator[str]:
        """One for each token, and one more; they may be empty."""
        watcher = asyncio.create_task(self._until_disconnected(request))
        try:
            while not self.speller.stopped and (token := await self._heard.get()) is not None:
                if isinstance(token, Exception):
                    raise Refusal.of(token)
                yield self.speller.add(token)
            yield self.speller.rest()
        finally:
            self.stream.cancelled = True
            watcher.cancel()

    async def events(self, about: dict[str, Any], first: str, pieces: AsyncIterator[str]) -> AsyncIterator[str]:
        def chunk(delta: dict[str, str], finish_reason: str | None = None) -> str:
            choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
            return _event(about | {"choices": [choice]})

        yield chunk({"role": "assistant", "content": first})
        try:
            async for piece in pieces:
                if piece:
                    yield chunk({"content": piece})
        except Refusal as refusal:
            yield _event(refusal.body)
            return
        yield chunk({}, self.finish_reason)
        if self.body.stream_options.include_usage:
            yield _event(about | {"choices": [], "usage": self.usage})
        yield "data: [DONE]\n\n"

    async def _until_disconnected(self, request: Request) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self.stream.cancelled = True
        self._heard.put_nowait(None)


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"
