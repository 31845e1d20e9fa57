"""Keeps other sites that are open in the user's browser out, and on any other address, whoever has no key."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from stylescope.serve.protocol import MAX_BODY, Refusal


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self.app, self.key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope), is_page=(scope["method"], scope["path"]) == ("GET", "/"))
        await (refusal.response if refusal else self.app)(scope, receive, send)

    def _refusal(self, headers: Headers, is_page: bool) -> Refusal | None:
        """The page holds nothing of the user's, so a link may open it with no key."""
        host = headers.get("host", "")
        # A site can make its own name lead to this machine, but cannot change the name that the browser sends.
        if not self.key and not is_loopback(_name_in(host)):
            return Refusal(403, "this server answers only to localhost; to use another name, start it with --key")
        origins = (None, f"http://{host}", f"https://{host}")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_page
        if headers.get("origin") not in origins or is_foreign:
            return Refusal(403, "other sites may not use this server")
        given = headers.get("authorization", "").partition(" ")[2].encode("latin-1")
        if self.key and not is_page and not secrets.compare_digest(given, self.key.encode()):
            return Refusal(401, "the key is missing or wrong", "invalid_api_key")
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return Refusal(413, f"the body is over the limit of {MAX_BODY:,} bytes; shorten the chat")
        return None


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
