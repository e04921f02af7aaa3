"""A proxy in front of a local HTTP server, which records what the server sends and injects faults."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Fault = Literal["503", "429", "cut", "stall"]


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    range: str | None
    status: int
    fault: Fault | None
    body_bytes: int
    """Of the response, as far as it was sent."""
    started: float
    """By `time.monotonic`."""

    @property
    def is_download(self) -> bool:
        """Whether it was answered with a file's bytes, and not with a listing, a status or an error."""
        is_listing = "prefix=" in self.target or "list-type=" in self.target
        return self.method == "GET" and self.status in (200, 206) and not is_listing


class Proxy:
    """It runs in a process of its own, so that it takes neither the client's GIL nor its CPU time."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self.port: int = self._call("port")

    def inject(
        self,
        *faults: Fault,
        every: int = 1,
        latency: float = 0,
        retry_after: int = 0,
        methods: Sequence[str] = ("GET", "HEAD"),
    ) -> None:
        """Delays all requests by `latency` seconds, and gives every Nth of `methods` the next of `faults`.

        "cut" closes the connection half way through the body, and "stall" goes silent there.
        Each call replaces the one before.
        """
        self._call("inject", faults, every, latency, retry_after, methods)

    def requests(self) -> list[Request]:
        """Since the last `forget`, in the order of their arrival."""
        return [Request(**request) for request in self._call("requests")]

    def downloaded_bytes(self) -> int:
        return sum(request.body_bytes for request in self.requests() if request.is_download)

    def forget(self) -> None:
        self._call("forget")

    def _call(self, *command: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps(command), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def running_proxy(upstream_port: int) -> Iterator[Proxy]:
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("relay.py")), str(upstream_port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Proxy(process)
        finally:
            process.kill()
