"""The page, its API and the metrics, served on a thread of their own.

Only the page's own origin may call the API. Without a token, the server is on loopback and answers
only to loopback's names, so a site that points its own name there reads nothing.
"""

import hmac
import ipaddress
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from jinja2 import Environment, FileSystemLoader
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from stethos._base.options import option
from stethos.errors import InputError
from stethos.report import page
from stethos.report.style import PALETTE
from stethos.watch.history import History, unwatched
from stethos.watch.metrics import Metrics, Running
from stethos.watch.samples import AROUND, Window
from stethos.watch.watchers import Part

TOKEN_VARIABLE = "STETHOS_TOKEN"
MIN_TOKEN_LETTERS = 16
_LISTED = 50  # closed incidents on the page
_PLOTTED = 8
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; connect-src 'self'; img-src data: blob:; "
    "style-src 'unsafe-inline'; script-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _listener(address: str, token: str | None) -> socket.socket:
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    if not (port.isdecimal() and int(port) < 65536):
        raise InputError(f"write {option('serve')} as PORT or HOST:PORT")
    if (token or not _is_loopback(host)) and len(token or "") < MIN_TOKEN_LETTERS:
        raise InputError(
            f"serving on {host} needs a token of {MIN_TOKEN_LETTERS} or more characters, "
            f"which the command reads from the variable {TOKEN_VARIABLE}"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, int(port)), family=family)
    except OSError as error:
        raise InputError(f"{address} cannot be served: {error.strerror}") from error


@contextmanager
def serving(run: Running, address: str, token: str | None) -> Iterator[str]:
    """Serve within the block, which is given the page's URL."""
    with _listener(address, token) as listener:
        app = _Site(run, token).app
        config = uvicorn.Config(
            app, log_config=None, log_level="error", lifespan="off", timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        host, port = listener.getsockname()[:2]
        thread.start()
        try:
            yield f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        finally:
            server.should_exit = True
            thread.join()


class _Site:
    """The routes. The page and its script hold no data, so they need no token."""

    def __init__(self, run: Running, token: str | None) -> None:
        self._run = run
        self._token = token
        incident = "/api/incidents/{number:int}"
        self.app = Starlette(
            routes=[
                self._route("/", self._page, is_public=True),
                self._route("/plotly.js", self._plotly, is_public=True),
                self._route("/metrics", self._metrics),
                self._route("/api/state", self._state),
                self._route("/api/samples", self._samples),
                self._route("/api/incidents", self._incidents),
                self._route(f"{incident}/acknowledge", self._acknowledge, "POST"),
                self._route(f"{incident}/shelve", self._shelve, "POST"),
            ]
        )

    def _route(
        self,
        path: str,
        answer: Callable[[Request], Response],
        method: str = "GET",
        is_public: bool = False,
    ) -> Route:
        def guarded(request: Request) -> Response:
            try:
                response = self._refusal(request, is_public) or answer(request)
            except InputError as error:
                response = JSONResponse({"error": error.cause}, 400)
            response.headers.update(_HEADERS)
            return response

        return Route(path, guarded, methods=[method])

    def _refusal(self, request: Request, is_public: bool) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not (self._token or _is_loopback(name)):
            return JSONResponse({"error": "without a token, only loopback is answered"}, 403)
        if is_public:
            return None
        is_own_origin = headers.get("origin", f"//{host}").partition("//")[2] == host
        is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not (is_own_origin and is_own_site):
            return JSONResponse({"error": "another site may not call this"}, 403)
        shown = headers.get("authorization", "").encode()
        if self._token and not hmac.compare_digest(shown, f"Bearer {self._token}".encode()):
            return JSONResponse({"error": "the token is missing or wrong"}, 401)
        return None

    def _page(self, request: Request) -> Response:
        folders = [Path(file).with_name("templates") for file in (__file__, page.__file__)]
        templates = Environment(loader=FileSystemLoader(folders), autoescape=True)
        return HTMLResponse(templates.get_template("live.html").render(palette=PALETTE))

    def _plotly(self, request: Request) -> Response:
        return Response(page.plotly_script(), media_type="text/javascript")

    def _metrics(self, request: Request) -> Response:
        return Response(Metrics(self._run).text(), media_type="text/plain; version=0.0.4")

    def _incidents(self, request: Request) -> Response:
        with self._run.board.locked():
            return JSONResponse(History.of(self._run.board.journal).to_json())

    def _state(self, request: Request) -> Response:
        run = self._run
        journal = run.board.journal
        with run.board.locked():
            unseen = "WHERE closed NOT NULL AND acknowledged IS NULL ORDER BY id DESC LIMIT ?"
            outstanding = journal.entries("WHERE closed IS NULL ORDER BY severity DESC, id DESC")
            outstanding += journal.entries(unseen, _LISTED)
            closed = journal.entries("WHERE closed NOT NULL ORDER BY id DESC LIMIT ?", _LISTED)
            state: dict[str, Any] = {
                "checks": run.states(),
                "unacknowledged": journal.unacknowledged(),
                "unwatched": [gap._asdict() for gap in unwatched(journal)[-_LISTED:]],
            }
        now = time.monotonic()
        sampled_at = max(filter(None, map(run.sampled_at, run.watchers)), default=None)
        state |= {
            "source": run.source,
            "age": sampled_at and now - sampled_at,
            "is_stalled": run.is_stalled,
            "outstanding": [entry.to_json() for entry in outstanding if entry.state != "normal"],
            "history": [entry.to_json() for entry in closed],
            "parts": [
                (Part(part.name, "stale") if watcher.is_starved else part)._asdict()
                for watcher in run.watchers
                for part in watcher.parts()
            ],
            "warnings": run.warnings[-5:],
        }
        return JSONResponse(state)

    def _samples(self, request: Request) -> Response:
        """The latest of a few signals, with those of open incidents first."""
        with self._run.board.locked():
            wanted = [name for entry in self._run.board.open.values() for name in entry.signals[:2]]
        windows = {name: w.window for w in self._run.watchers for name in w.window.signals}
        plots = {}
        for name in [name for name in dict.fromkeys([*wanted, *windows]) if name in windows]:
            window = Window(windows[name].times, {name: windows[name].signals[name]})
            plots[name] = window.cut(-2 * AROUND).to_json()
            if len(plots) == _PLOTTED:
                break
        return JSONResponse(plots)

    def _acknowledge(self, request: Request) -> Response:
        with self._run.board.locked():
            return JSONResponse(self._run.board.acknowledge(_number(request)).to_json())

    def _shelve(self, request: Request) -> Response:
        try:
            seconds = float(request.query_params["seconds"])
        except (KeyError, ValueError):
            raise InputError("say for how long, as in ?seconds=3600") from None
        with self._run.board.locked():
            return JSONResponse(self._run.board.shelve(_number(request), seconds).to_json())


def _number(request: Request) -> int:
    return min(int(request.path_params["number"]), 2**63 - 1)  # the most that SQLite holds
