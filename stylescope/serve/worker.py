"""The one thread that uses the model. Chats come first: a long job gives way to them before each of its passes."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Any

from stylescope.engine.live import LiveBatch, Stream
from stylescope.engine.model import Model
from stylescope.errors import StylescopeError
from stylescope.serve.protocol import Refusal

MAX_WAITING = 64


class _Cancelled(Exception):
    pass


@dataclass
class Job:
    work: Callable[[Callable[[str], None]], str]  # gets a way to report progress, and returns its outcome in words
    state: str = "running"  # then "done", "failed" or "cancelled"
    message: str = "Starting"
    cancelled: bool = False


class Worker:
    """`run` belongs to the thread that loaded the model. Any other may call the rest."""

    def __init__(self, model: Model) -> None:
        self.model, self.batch = model, LiveBatch(model)
        self.job: Job | None = None
        self.stopped = False
        self._waiting: deque[Stream] = deque()
        self._calls: deque[tuple[Callable[[], Any], Future]] = deque()
        self._wake = Event()

    def chat(self, stream: Stream) -> None:
        self._check_room()
        self._waiting.append(stream)
        self._wake.set()

    def call[T](self, work: Callable[[], T]) -> Future[T]:
        """For work of one or two passes."""
        self._check_room()
        future: Future[T] = Future()
        self._calls.append((work, future))
        self._wake.set()
        return future

    def start(self, job: Job) -> None:
        if self.job and self.job.state == "running":
            raise Refusal(409, "a slider is being made; wait for it, or cancel it")
        self.job = job
        self._wake.set()

    def run(self) -> None:
        try:
            while not self.stopped:
                self._wake.wait(0.2)
                self._wake.clear()
                self._answer()
                if self.job and self.job.state == "running":
                    self._do(self.job)
        finally:
            self.stopped = True
            self._fail(
                [*self._waiting, *(row.stream for row in self.batch.rows)], Refusal(503, "the server is stopping")
            )

    def _check_room(self) -> None:
        if self.stopped:
            raise Refusal(503, "the server is stopping")
        if sum(not stream.cancelled for stream in self._waiting.copy()) + len(self._calls) >= MAX_WAITING:
            raise Refusal(429, f"{MAX_WAITING} requests are waiting already; try again later", "rate_limit_exceeded")

    def _answer(self) -> None:
        """Until no chat and no call is left."""
        while (self._waiting or self._calls or self.batch.rows) and not self.stopped:
            if self._calls:
                work, future = self._calls.popleft()
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work())
                    except Exception as error:
                        future.set_exception(error)
            try:
                with self.model.running():
                    self._chat_until_called()
            except Exception as error:
                self._fail([row.stream for row in self.batch.rows], error)
                self.batch.clear()

    def _chat_until_called(self) -> None:
        while not self.stopped:
            while self._waiting and (self._waiting[0].cancelled or self.batch.has_room(self._waiting[0])):
                self._admit(self._waiting.popleft())
            if self.batch.rows:
                self.batch.step()
            if self._calls or not self.batch.rows:
                return

    def _admit(self, stream: Stream) -> None:
        def check() -> None:  # a long prompt takes many passes
            if stream.cancelled:
                raise _Cancelled

        try:
            with self._before_each_pass(check), self.model.running():
                self.batch.add(stream)
        except _Cancelled:
            pass
        except Exception as error:
            self._fail([stream], error)

    def _do(self, job: Job) -> None:
        def give_way() -> None:
            if job.cancelled or self.stopped:
                raise _Cancelled
            with self._before_each_pass(None):
                self._answer()

        try:
            with self._before_each_pass(give_way):
                job.message, job.state = job.work(lambda message: setattr(job, "message", message)), "done"
        except _Cancelled:
            job.message, job.state = "Cancelled.", "cancelled"
        except Exception as error:
            _log(error)
            job.message, job.state = Refusal.of(error).message, "failed"

    @contextmanager
    def _before_each_pass(self, interlude: Callable[[], None] | None) -> Iterator[None]:
        backend = self.model.backend
        outer, backend.interlude = backend.interlude, interlude
        try:
            yield
        finally:
            backend.interlude = outer

    def _fail(self, streams: list[Stream], error: Exception) -> None:
        _log(error)
        for stream in streams:
            stream.hear(error)


def _log(error: Exception) -> None:
    if not isinstance(error, StylescopeError | Refusal):
        logging.getLogger(__name__).error("a request failed", exc_info=error)
