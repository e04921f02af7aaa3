"""An emulator of Google Cloud Storage, which keeps its buckets in memory."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from . import HOST, free_port

# As it comes, it serves one connection at a time, which stalls clients that open several.
# Its storage is not thread-safe, so requests still take turns.
_PROGRAM = """
import http.server, sys, threading
from gcp_storage_emulator.server import Router, create_server
def handle_in_turn(router, method, handle=Router.handle, turn=threading.Lock()):
    with turn:
        handle(router, method)
Router.handle = handle_in_turn
http.server.HTTPServer = http.server.ThreadingHTTPServer
http.server.HTTPServer.request_queue_size = 128
create_server(sys.argv[1], int(sys.argv[2]), in_memory=True, default_bucket="bucket").start()
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def running_gcs_emulator() -> Iterator[int]:
    """Gives its port. It has one bucket, named "bucket"."""
    port = free_port()
    command = [sys.executable, "-c", _PROGRAM, HOST, str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            server.stdout.readline()
            yield port
        finally:
            server.kill()
