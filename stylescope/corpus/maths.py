"""Whether two texts state the same mathematics, by math-verify, in a process of its own.

A reply such as 9^9^9^9 can keep SymPy busy for ever, and math-verify's own timeout works only on the main thread of
a Unix process. So a worker does the comparing, and ends itself when one takes too long.
"""

import atexit
import faulthandler
import json
import sys
import threading
from contextlib import suppress
from functools import lru_cache, partial
from subprocess import DEVNULL, PIPE, Popen

lazy from math_verify import parse, verify

from stylescope.errors import StylescopeError

SECONDS = 10.0  # for one comparison


class _Worker:
    def __init__(self) -> None:
        self._process: Popen[str] | None = None
        self._lock = threading.Lock()

    def ask(self, gold: str, reply: str) -> bool:
        with self._lock:
            answer = ""
            try:
                process = self._running()
                assert process.stdin and process.stdout
                print(json.dumps([gold, reply, SECONDS]), file=process.stdin, flush=True)
                answer = process.stdout.readline()
            finally:
                if not answer:  # out of time, or interrupted: a late answer must not pass for the next one
                    self.stop()
            return answer.strip() == "True"

    def stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # which closes its pipes, and waits
                self._process.kill()
        self._process = None

    def _running(self) -> Popen[str]:
        if not self._process or self._process.poll() is not None:
            self.stop()
            start = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import {__name__}; {__name__}.serve()"
            self._process = Popen([sys.executable, "-c", start], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
            assert self._process.stdout
            if "ready\n" not in self._process.stdout:
                raise StylescopeError("math-verify did not start; install it again: pip install -U math-verify")
        return self._process


_WORKER = _Worker()
atexit.register(_WORKER.stop)


@lru_cache(maxsize=4096)
def same_maths(gold: str, reply: str) -> bool:
    """False too if it cannot be settled in time."""
    return _WORKER.ask(gold, reply)


def serve() -> None:
    """The worker: a line of JSON in and a line out, until its input ends."""
    answers, sys.stdout = sys.stdout, sys.stderr  # whatever a library prints is no answer
    read = lru_cache(maxsize=64)(partial(parse, parsing_timeout=None))  # imports the library, before any timer runs
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        gold, reply, seconds = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)  # its timer runs outside Python, on every platform
        same = verify(read(gold), read(reply), timeout_seconds=None)
        faulthandler.cancel_dump_traceback_later()
        print(bool(same), file=answers, flush=True)
