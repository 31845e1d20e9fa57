"""Put the server together. HTTP gets a thread of its own, and the model stays in the caller's, where Ctrl-C arrives."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from stylescope.errors import StylescopeError
from stylescope.serve.completions import Completions
from stylescope.serve.guard import Guard, is_loopback
from stylescope.serve.playground import Playground
from stylescope.serve.protocol import MAX_BODY, Refusal
from stylescope.serve.shelf import Shelf
from stylescope.serve.worker import Worker

_MOST_CONNECTIONS = 256


def listen(host: str, port: int, key: str | None) -> socket.socket:
    if not key and not is_loopback(host):
        raise StylescopeError(
            f"others can reach {host or 'that address'}, so it needs a key; give --key, or set STYLESCOPE_KEY"
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise StylescopeError.caused_by(error, f"cannot listen on {host} port {port}; try another --port") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


@contextmanager
def serving(worker: Worker, shelf: Shelf, listener: socket.socket, key: str | None) -> Iterator[None]:
    """Requests are taken inside this, and answered while `worker.run()` runs."""

    async def refuse(_: Request, error: Exception) -> Response:
        return Refusal.of(error).response

    app = Starlette(
        routes=[*Completions(worker, shelf).routes, *Playground(worker, shelf).routes],
        exception_handlers=dict.fromkeys(
            (Refusal, ValidationError, StylescopeError, HTTPException, ClientDisconnect, Exception), refuse
        ),
        max_body_size=MAX_BODY,
    )
    # Without this, a token waits for the reader to acknowledge the last one. Connections inherit it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        Guard(app, key),
        log_level="warning",
        lifespan="off",
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
