"""Servers for tests and benchmarks. All bind the loopback address.

Tests import `servers.minio` and benchmarks `tests.python.servers.minio`.
"""

import socket

HOST = "127.0.0.1"

# Without these, cloud clients ask their vendors' metadata addresses for credentials and regions.
NO_METADATA_LOOKUPS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        port: int = listener.getsockname()[1]
        return port
