"""A watch in a process of its own, and the servers that it talks to, all on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ports import free_port

SPEC = "INPUT volts: float; SPEC bus: volts > 11;"


def until(condition, seconds=60):
    """The condition's first true value. A server that is not up yet counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except ConnectionError:
            pass
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)


def request(port, path, method="GET", **headers):
    link = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        link.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
        answer = link.getresponse()
        return answer.status, answer.read().decode()
    finally:
        link.close()


@contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Watching:
    def __init__(self, process, port):
        self.process = process
        self.port = port

    def send(self, **fields):
        print(json.dumps(fields), file=self.process.stdin, flush=True)

    def get(self, path):
        return json.loads(request(self.port, path)[1])

    def incidents(self):
        return self.get("/api/incidents")["incidents"]

    def post(self, path):
        return request(self.port, f"/api/incidents/{path}", "POST")


@contextmanager
def watching(*arguments, port=None, **environment):
    port = port or free_port()
    command = [sys.executable, "-m", "stethos", "watch", *arguments, "--serve", port]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with started(*command, env=os.environ | environment, **pipes) as process:
        said = process.stderr.readline()
        assert said.startswith("page: "), said + process.stderr.read()
        yield Watching(process, port)


@contextmanager
def receiver(refusals=0):
    """A webhook's URL, and the bodies that it has been sent. It refuses the first few."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(bodies) <= refusals else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hook", bodies
        finally:
            server.shutdown()


def kill_at_random(folder, kills, random):
    """Kill a watch in mid-stream, again and again. Gives the counts of shown, lost and doubled.

    Each dip of the voltage has a depth of its own, and the next run is sent all the rows again.
    """
    (folder / "s.stx").write_text(SPEC)
    arguments = [folder / "s.stx", "-", "--journal", folder / "j.db", "--hold", 2]
    shown = {}
    rows = 0
    lost = set()
    for _ in range(kills + 1):
        with watching(*arguments) as run:
            kept = {incident["id"]: incident for incident in run.incidents()}
            for number, before in shown.items():
                keys = [key for key in ("opened", "closed", "acknowledged") if before[key]]
                if any(kept.get(number, {}).get(key) != before[key] for key in keys):
                    lost.add(number)
            killer = threading.Timer(random.uniform(0.2, 0.8), run.process.kill)
            killer.start()
            row = max(0, rows - 40) // 10 * 10
            try:
                while True:
                    volts = 10 - row // 10 / 1e4 if 2 < row % 10 < 6 else 12
                    run.send(time=1_800_000_000 + row, volts=volts)
                    row += 1
                    rows = max(rows, row)
                    if row % 7 == 0:
                        shown |= {incident["id"]: incident for incident in run.incidents()}
                    if row % 7 == 0 and shown:
                        number = random.choice(list(shown))
                        shown[number] = json.loads(run.post(f"{number}/acknowledge")[1])
                    time.sleep(0.005)
            except (OSError, ValueError, HTTPException):
                killer.join()
                with suppress(OSError):
                    run.process.stdin.close()
    depths = [incident["worst"] for incident in kept.values()]
    return len(shown), len(lost), len(depths) - len(set(depths))
