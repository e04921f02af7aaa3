"""The process behind proxy.py. Usage: relay.py UPSTREAM_PORT

It forwards messages untouched, so signatures stay valid, and splices bodies, so it costs little CPU.
It answers each line of JSON on its standard input with one, and ends when that is closed.
"""

import fcntl
import itertools
import json
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

HOST = "127.0.0.1"
PIPE_BYTES = 1 << 20
REFUSALS = {"503": "Service Unavailable", "429": "Too Many Requests"}

Record = dict[str, Any]


def read_through(source: socket.socket, ending: bytes) -> bytes:
    """Leaves what follows in the socket, where `splice` finds it."""
    text = b""
    while not text.endswith(ending):
        waiting = source.recv(4096, socket.MSG_PEEK)
        if not waiting:
            raise ConnectionError
        end = (text + waiting).find(ending)
        text += source.recv(len(waiting) if end < 0 else end + len(ending) - len(text))
    return text


def header(head: bytes, name: str) -> str | None:
    match = re.search(rf"\r\n{name}: *([^\r]*)", head.decode("latin-1"), re.IGNORECASE)
    return match[1] if match else None


class Control:
    """Its methods are the commands."""

    def __init__(self) -> None:
        self.listener = socket.create_server((HOST, 0), backlog=1024)
        self.records: list[Record] = []
        self.inject([], 1, 0, 0, [])

    def port(self) -> Any:
        return self.listener.getsockname()[1]

    def inject(
        self, faults: list[str], every: int, latency: float, retry_after: int, methods: list[str]
    ) -> None:
        turns = [turn for fault in faults for turn in (*[None] * (every - 1), fault)]
        self.faults: Iterator[str | None] = itertools.cycle(turns or [None])
        self.latency, self.retry_after, self.methods = latency, retry_after, methods

    def requests(self) -> list[Record]:
        return [dict(record) for record in self.records]

    def forget(self) -> None:
        self.records = []


class Connection:
    def __init__(self, control: Control, client: socket.socket, server: socket.socket) -> None:
        self.control, self.client, self.server = control, client, server
        self.pipe_out, self.pipe_in = os.pipe()
        with suppress(PermissionError):  # Past the user's quota of pipe memory.
            fcntl.fcntl(self.pipe_in, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def serve(self) -> None:
        with suppress(OSError):
            while self.relay_exchange():
                pass
        os.close(self.pipe_out)
        os.close(self.pipe_in)

    def relay_exchange(self) -> bool:
        """Returns whether the connection can carry another."""
        control = self.control
        request = read_through(self.client, b"\r\n\r\n")
        method, target, _ = request.decode("latin-1").split(" ", 2)
        fault = next(control.faults) if method in control.methods else None
        record: Record = {"method": method, "target": target, "range": header(request, "Range"), "status": 0}
        record |= {"fault": fault, "body_bytes": 0, "started": time.monotonic()}
        control.records.append(record)
        time.sleep(control.latency)
        if fault in REFUSALS:
            record["status"] = int(fault)
            lines = [f"HTTP/1.1 {fault} {REFUSALS[fault]}", f"Retry-After: {control.retry_after}"]
            lines += ["Content-Length: 0", "Connection: close", "", ""]
            self.client.sendall("\r\n".join(lines).encode())
            return False

        self.server.sendall(request)
        if header(request, "Expect"):
            self.client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        self.relay_body(request, self.client, self.server, {"body_bytes": 0})
        while record["status"] < 200:
            response = read_through(self.server, b"\r\n\r\n")
            record["status"] = int(response.split()[1])
        size = 0 if method == "HEAD" else int(header(response, "Content-Length") or 0)
        if fault is not None:
            self.break_off(response, size, record)
            return False
        self.client.sendall(response)
        if method != "HEAD":
            self.relay_body(response, self.server, self.client, record)
        return response.startswith(b"HTTP/1.1") and header(response, "Connection") != "close"

    def break_off(self, response: bytes, size: int, record: Record) -> None:
        if size > 0:
            self.client.sendall(response)
            self.splice(size // 2, self.server, self.client, record)
        if record["fault"] == "stall":
            self.client.recv(1)

    def relay_body(self, head: bytes, source: socket.socket, sink: socket.socket, record: Record) -> None:
        if header(head, "Transfer-Encoding") != "chunked":
            self.splice(int(header(head, "Content-Length") or 0), source, sink, record)
            return
        while size := int((line := read_through(source, b"\r\n")).split(b";")[0], 16):
            sink.sendall(line)
            self.splice(size, source, sink, record)
            sink.sendall(read_through(source, b"\r\n"))
        while line != b"\r\n":
            sink.sendall(line)
            line = read_through(source, b"\r\n")
        sink.sendall(line)

    def splice(self, size: int, source: socket.socket, sink: socket.socket, record: Record) -> None:
        while size > 0:
            piped = os.splice(source.fileno(), self.pipe_in, min(size, PIPE_BYTES))
            if piped == 0:
                raise ConnectionError
            size -= piped
            # Before the client has them, so that a client that is done finds them counted.
            record["body_bytes"] += piped
            while piped > 0:
                piped -= os.splice(self.pipe_out, sink.fileno(), piped)


def accept(control: Control, upstream_port: int) -> None:
    def serve(client: socket.socket) -> None:
        with client, socket.create_connection((HOST, upstream_port)) as server:
            Connection(control, client, server).serve()

    while True:
        threading.Thread(target=serve, args=(control.listener.accept()[0],), daemon=True).start()


def main() -> None:
    control = Control()
    threading.Thread(target=accept, args=(control, int(sys.argv[1])), daemon=True).start()
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        print(json.dumps(getattr(control, command)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
