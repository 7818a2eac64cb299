"""A read-only web server on a thread of its own, whose cost does not grow with the number of viewers."""

import asyncio
import errno
import gzip
import ipaddress
import logging
import math
import re
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from sdr_sense.errors import InputError

_DEFAULT_PORT = 8080
_MOST_CONNECTIONS = 500  # well inside the usual limit of 1024 open files
_GONE_S = 60  # a viewer that has taken nothing for this long is dropped
_RENDER_SHARE = 0.04  # of one core, at most, goes to each page
_WAIT_S = 10.0  # for the end of the run, before a viewer must ask again; a browser has only six connections to a host
_HEADERS = {"Vary": "Accept-Encoding", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN"}


class Page:
    """What one path serves. It is made only when asked for, and then kept for a while for everyone.

    A `slow` one is made on a thread of its own. One that is `at_end` is answered when the server stops.
    """

    def __init__(
        self, media_type: str, make: Callable[[], bytes], keep_s: float = 0.8, slow: bool = False, at_end: bool = False
    ) -> None:
        self.media_type, self.slow, self.at_end = media_type, slow, at_end
        self.cache_control = "max-age=31536000, immutable" if keep_s == math.inf else "no-store"
        self._make, self._keep_s = make, keep_s
        self._body, self._gzipped, self._expires_s = b"", b"", -math.inf
        self._lock = threading.Lock()
        self.outdated = False  # any thread may set it, to have the page made afresh

    def body(self, gzipped: bool = False) -> bytes:
        with self._lock:
            if self.outdated or time.monotonic() >= self._expires_s:
                self.outdated, began_s = False, time.thread_time()
                self._body, self._gzipped = self._make(), b""
                cost_s = time.thread_time() - began_s
                self._expires_s = time.monotonic() + max(self._keep_s, min(cost_s / _RENDER_SHARE, 5.0))
            if gzipped and not self._gzipped:
                self._gzipped = gzip.compress(self._body, 4)
            return self._gzipped if gzipped else self._body


def _address(url: str) -> tuple[str, int]:
    # The URL is never repeated, since it may hold a password.
    wrong = InputError("the dashboard's address takes a host and a port up to 65535, as in -F http://127.0.0.1:8080")
    try:
        parts = urlsplit(url)
        port = _DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        raise wrong from None
    if parts.username is not None:
        raise InputError("the dashboard has no login; leave the name and password out of -F http://HOST:PORT")
    if not parts.netloc or parts.path.strip("/") or parts.query:
        raise wrong
    return parts.hostname or "127.0.0.1", port


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError is for a name that cannot be encoded
        reasons = {
            errno.EADDRINUSE: "the port is in use; choose another, or 0 for any free one",
            errno.EACCES: "that port is not allowed; choose one above 1023",
        }
        unknown = "that is not an address of this machine; use 127.0.0.1, or 0.0.0.0 for the whole network"
        reason = reasons.get(getattr(error, "errno", 0), unknown)
        raise InputError(f"cannot serve the dashboard on {host} port {port}: {reason}") from None
    # Connections inherit these. Without them, a phone that left the network would hold its place for ever.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _GONE_S)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * _GONE_S)
    return listener


class Server:
    """Takes its port at once, so that a clash is reported before anything else has begun."""

    def __init__(self, url: str) -> None:
        host, port = _address(url)
        self._listener = _listen(host, port)
        address, port = self._listener.getsockname()[:2]
        self.loopback = ipaddress.ip_address(address).is_loopback
        host = f"[{host}]" if ":" in host else host
        self.url = f"http://{host}:{port}/"
        # Any port will do, as the far end of an SSH tunnel has its own.
        self._own_host = re.compile(rf"(localhost|127\.0\.0\.1|\[::1\]|{re.escape(host)})(:\d+)?", re.IGNORECASE)
        self._ended = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def start(self, pages: Mapping[str, Page], age_s: Callable[[], float]) -> None:
        """`age_s` tells for how long news from the pages' source has been overdue."""

        async def serve(request: Request) -> Response:
            # A web page can point its own name at 127.0.0.1, and so read what is meant for this machine alone.
            if self.loopback and not self._own_host.fullmatch(request.headers.get("host", "")):
                return PlainTextResponse(f"This dashboard answers only at {self.url}\n", 403)
            page = pages[request.scope["path"]]
            headers = {**_HEADERS, "Cache-Control": page.cache_control}
            if page.at_end:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._ended.wait(), _WAIT_S)
                if not self._ended.is_set():
                    return Response(None, 204, headers)
            if gzipped := "gzip" in request.headers.get("accept-encoding", ""):
                headers["Content-Encoding"] = "gzip"
            body = await run_in_threadpool(page.body, gzipped) if page.slow else page.body(gzipped)
            return Response(body, 200, {**headers, "Age": str(int(age_s()))}, page.media_type)

        async def run() -> None:
            self._loop = asyncio.get_running_loop()
            await self._server.serve([self._listener])

        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # a client's bad request is no news to the user
        config = uvicorn.Config(
            Starlette(routes=[Route(path, serve) for path in pages]),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(run()), name="http", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Sends the last page to the viewers that wait for it. A stalled one gets two seconds."""
        if self._loop:
            self._loop.call_soon_threadsafe(self._ended.set)
        self._server.should_exit = True
        self._thread.join(2.0)
        self._server.force_exit = True
        self._thread.join(1.0)
