"""The servers as pytest fixtures, which conftest.py makes known to every test."""

import uuid
from dataclasses import dataclass

import pytest

from .minio import S3Endpoint, running_minio
from .proxy import Proxy, running_proxy


@dataclass
class Bucket:
    name: str
    direct: S3Endpoint
    """Bypasses the proxy, for setting a test up."""
    proxy: Proxy

    @property
    def url(self):
        return f"s3://{self.name}"

    def upload(self, source, key=None):
        """Copies a file or a folder, by default under its own name. Returns its URL."""
        return self.direct.upload(source, f"{self.name}/{key or source.name}")


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as endpoint:
        yield endpoint


@pytest.fixture
def s3(minio, monkeypatch):
    """An empty bucket. In the test and its child processes, `s3://` leads there through `s3.proxy`."""
    name = f"bucket-{uuid.uuid4().hex[:8]}"
    minio.filesystem().create_dir(name)
    with running_proxy(minio.port) as proxy:
        for variable, value in S3Endpoint(proxy.port).environment.items():
            monkeypatch.setenv(variable, value)
        yield Bucket(name, minio, proxy)
