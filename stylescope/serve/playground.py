"""The playground's page, and what it asks for besides replies."""

import asyncio
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import Field
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from stylescope.axes.stable import stable_axes
from stylescope.records import plain
from stylescope.report.page import model_name, render_page
from stylescope.serve.protocol import Body, Conversation, Refusal, Strengths
from stylescope.serve.shelf import Shelf
from stylescope.serve.worker import Job, Worker
from stylescope.sliders import courses
from stylescope.sliders.axis import axis_slider
from stylescope.sliders.export import export_slider
from stylescope.sliders.favour import favoured_words
from stylescope.sliders.fitting import Progress, fit

MAX_WORDING = 4000  # characters


class _Wordings(Body):
    wording: str = Field(max_length=MAX_WORDING, pattern=r"\S")
    against: str = Field("", max_length=MAX_WORDING)


class _Replied(Conversation):
    reply: str


class _Mix(Body):
    sliders: Strengths = {}
    format: Literal["safetensors", "gguf"]


class Playground:
    def __init__(self, worker: Worker, shelf: Shelf) -> None:
        self.worker, self.shelf, self.model = worker, shelf, worker.model
        self.html = render_page(Path(), "playground.html", live=True, max_wording=MAX_WORDING)
        self.routes = [
            Route("/", self.page),
            Route("/playground/state", self.state),
            *(
                Route(f"/playground/{handler.__name__}", handler, methods=["POST"])
                for handler in (self.wording, self.axes, self.cancel, self.favour, self.mix)
            ),
        ]

    async def page(self, _: Request) -> Response:
        return HTMLResponse(self.html, headers={"X-Frame-Options": "DENY", "Referrer-Policy": "same-origin"})

    async def state(self, _: Request) -> Response:
        sliders = [
            {"name": name, "source": one.source, "fluent": one.fluent, "kept": one.kept.estimate}
            for name, one in self.shelf.sliders.items()
        ]
        job = self.worker.job and {"state": self.worker.job.state, "message": self.worker.job.message}
        state = {"model": model_name(self.model.name), "sliders": sliders, "job": job}
        return JSONResponse(plain(state), headers={"Cache-Control": "no-store"})

    async def wording(self, request: Request) -> Response:
        self.worker.start(Job(partial(self._fit_wordings, await _Wordings.read(request))))
        return await self.state(request)

    async def axes(self, request: Request) -> Response:
        [prompt] = self.model.chat.prompts([(await Conversation.read(request)).chat])
        self.worker.start(Job(partial(self._fit_axes, prompt)))
        return await self.state(request)

    async def cancel(self, request: Request) -> Response:
        if self.worker.job:
            self.worker.job.cancelled = True
        return await self.state(request)

    async def favour(self, request: Request) -> Response:
        body = await _Replied.read(request)
        work = partial(favoured_words, self.model, self.shelf.mix(body.sliders), body.chat, body.reply)
        return JSONResponse(plain(await asyncio.wrap_future(self.worker.call(work))))

    async def mix(self, request: Request) -> Response:
        body = await _Mix.read(request)
        if (slider := self.shelf.mix(body.sliders)) is None:
            raise Refusal(400, "every slider is at 0; move one first")
        with TemporaryDirectory() as scratch:
            export_slider(slider, file := Path(scratch, f"mix.{body.format}"))
            return Response(file.read_bytes(), media_type="application/octet-stream")

    def _fit_wordings(self, body: _Wordings, progress: Progress) -> str:
        progress("Writing replies to learn from")
        texts = [text.strip() for text in (body.wording, body.against) if text.strip()]
        slider = fit(
            self.model, [courses.from_wording(self.model, text, None, "before", 0) for text in texts], progress
        )
        return f"Made {self.shelf.add(body.wording, slider)}. {slider.describe()}"

    def _fit_axes(self, prompt: list[int], progress: Progress) -> str:
        names = []
        for axis in stable_axes(self.model, prompt, progress):
            progress("Making its slider")
            ends = axis.label.opposite, axis.label.name
            names.append(
                self.shelf.add(" to ".join(ends), axis_slider(self.model, ends, prompt, axis.texts, axis.scores))
            )
        if not names:
            return "The replies to this message vary in no way that repeats. Try a more open one, such as a story."
        return f"Made {' and '.join(names)}. The model chose the names, so try each end."
