"""The servers as pytest fixtures, which conftest.py makes known to every test."""

import importlib
import uuid
from dataclasses import dataclass

import pytest

from . import HOST
from .minio import S3Endpoint, running_minio
from .proxy import Proxy, running_proxy
from .web import WebServer, running_web_server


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
def s3(minio, monkeypatch, tmp_path_factory):
    """An empty bucket. In the test and its child processes, `s3://` leads there through `s3.proxy`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    name = f"bucket-{uuid.uuid4().hex[:8]}"
    minio.filesystem().create_dir(name)
    with running_proxy(minio.port) as proxy:
        for variable, value in S3Endpoint(proxy.port).environment.items():
            monkeypatch.setenv(variable, value)
        yield Bucket(name, minio, proxy)


@dataclass
class Site:
    server: WebServer
    proxy: Proxy

    @property
    def url(self):
        return f"http://{HOST}:{self.proxy.port}/files"


@pytest.fixture
def web(tmp_path, monkeypatch, tmp_path_factory):
    """`tmp_path`, served through a proxy. `hf://` leads there too."""
    # It reads the environment once, and must not keep this one for later tests.
    importlib.import_module("huggingface_hub.constants")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    for variable in ("HF_TOKEN", "HF_TOKEN_PATH", "HF_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("no_proxy", HOST)
    with running_web_server(tmp_path) as server, running_proxy(server.server_port) as proxy:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{HOST}:{proxy.port}")
        yield Site(server, proxy)
