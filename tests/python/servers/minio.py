"""A private MinIO. `make servers` installs the program."""

import http.client
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.fs

from . import HOST, NO_METADATA_LOOKUPS, free_port

PROGRAM = Path(__file__).parents[3] / "build/servers/bin/minio"
ACCESS_KEY = "test-access-key"
SECRET_KEY = "test-secret-key"
REGION = "us-east-1"


@dataclass(frozen=True)
class S3Endpoint:
    """MinIO's port, or that of a proxy in front of it."""

    port: int

    @property
    def environment(self) -> dict[str, str]:
        """What makes `s3://` mean this endpoint."""
        return NO_METADATA_LOOKUPS | {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{self.port}",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
        }

    def filesystem(self, **options: Any) -> pyarrow.fs.S3FileSystem:
        return pyarrow.fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            endpoint_override=f"http://{HOST}:{self.port}",
            allow_bucket_creation=True,
            **options,
        )

    def upload(self, source: Path, key: str) -> str:
        """Copies a file or a folder to `key`, which starts with a bucket that exists. Returns its URL."""
        filesystem = self.filesystem()
        files = [path for path in source.rglob("*") if path.is_file()] if source.is_dir() else [source]
        for file in files:
            # File by file, since pyarrow's copy of a folder leaves objects that stand for folders.
            name = str(key / file.relative_to(source))
            pyarrow.fs.copy_files(str(file), name, destination_filesystem=filesystem)
        return f"s3://{key}"


def _is_ready(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == http.HTTPStatus.OK
    return False


@contextmanager
def running_minio(folder: Path) -> Iterator[S3Endpoint]:
    """Serves the buckets that `folder` keeps."""
    if not PROGRAM.exists():
        raise FileNotFoundError(f"{PROGRAM} is missing: run `make servers`")
    os.environ.update(NO_METADATA_LOOKUPS)
    port = free_port()
    settings = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_SITE_REGION": REGION,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    for name in ("data", "certs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    options = ["--quiet", "--address", f"{HOST}:{port}", "--certs-dir", str(folder / "certs")]
    with subprocess.Popen([str(PROGRAM), "server", *options, str(folder / "data")], env=settings) as server:
        try:
            while not _is_ready(port):
                if server.poll() is not None:
                    raise RuntimeError(f"MinIO exited with status {server.returncode}")
                time.sleep(0.05)
            yield S3Endpoint(port)
        finally:
            server.kill()
