"""Posts the journal's events in order, each with the same id until it is taken."""

import base64
import http.client
import json
import threading
import time
from contextlib import closing
from urllib.parse import unquote, urlsplit

from stethos._base.document import counted
from stethos._base.options import option
from stethos.errors import InputError
from stethos.watch.board import Board

_ANSWER_SECONDS = 10
_LOOK_SECONDS = 0.1
_LONGEST_PAUSE = 10.0
_LAST_SECONDS = 5.0  # for which the end of a run waits for the receiver


class Webhook:
    """Works on a thread of its own, so that a slow or dead receiver holds up nothing."""

    def __init__(self, url: str, board: Board) -> None:
        try:
            self._url = urlsplit(url)
            self._port = self._url.port
            is_valid = self._url.scheme in ("http", "https") and self._url.hostname
        except ValueError:
            is_valid = False
        if not (is_valid and url.isascii() and url.isprintable() and " " not in url):
            raise InputError(f"write {option('webhook')} as http[s]://HOST[:PORT]/PATH")
        self._board = board
        self._failure = "it is slow"
        self._closed = threading.Event()
        threading.Thread(target=self._deliver, daemon=True).start()

    def _deliver(self) -> None:
        pause = 0.0
        while not self._closed.wait(pause):
            with self._board.locked():
                due = None if self._closed.is_set() else self._board.journal.next_due()
            if due is None:
                pause = _LOOK_SECONDS
            elif self._post(due[1]):
                pause = 0
                with self._board.locked():
                    if not self._closed.is_set():
                        self._board.journal.mark_taken(due[0])
            else:
                pause = min(2 * pause + _LOOK_SECONDS, _LONGEST_PAUSE)

    def _post(self, body: str) -> bool:
        """Whether it is taken. A redirection is not followed, as it would lose the body."""
        url = self._url
        headers = {"Content-Type": "application/json", "Idempotency-Key": json.loads(body)["id"]}
        if url.username:
            login = unquote(f"{url.username}:{url.password or ''}").encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        try:
            with closing(kind(url.netloc.rpartition("@")[2], timeout=_ANSWER_SECONDS)) as link:
                link.request("POST", target, body.encode(), headers)
                status = link.getresponse().status
        except (OSError, ValueError, http.client.HTTPException) as error:
            self._failure = getattr(error, "strerror", None) or type(error).__name__
            return False
        if status // 100 != 2:
            self._failure = f"it answers {status}"
        return status // 100 == 2

    def _due(self) -> int:
        with self._board.locked():
            return self._board.journal.due()

    def close(self) -> list[str]:
        """Wait a little for what is left, and give a warning if some of it stays."""
        deadline = time.monotonic() + _LAST_SECONDS
        while self._due() and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS / 5)
        self._closed.set()
        if left := self._due():
            events = counted(left, "event")
            return [f"the webhook has not taken {events} ({self._failure}); the next run goes on"]
        return []
