"""Ranged requests over HTTP, on urllib3's pooled connections."""

from __future__ import annotations

import calendar
import email.utils
import json
import re
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import urllib3

from headrace.errors import StorageError, UnsupportedError
from headrace.remote import traffic
from headrace.remote.store import CONNECTIONS, TransientError, cut_short, timeout_seconds

Response = urllib3.BaseHTTPResponse

_MOST_REDIRECTS = 8
_MOST_JSON_BYTES = 64 << 20
_MOST_SIZE_DIGITS = 18  # So that it fits in 64 bits.
# Any of a server's errors may pass, Cloudflare's 52x among them, but for those that name what it cannot do.
_PASSING_STATUSES = {408, 425, 429, *range(500, 600)} - {501, 505, 511}
# Stores repeat whatever they were given as Content-Encoding, such as "aws-chunked" or "utf-8".
_COMPRESSIONS = re.compile(r"(?i)gzip|deflate|compress|zstd|\bbr\b")


class HttpClient:
    """It follows redirects and the usual proxy variables. Headers go only to the origin that they are for."""

    def __init__(self) -> None:
        self._pool_behind = cache(_make_pool)
        self._proxy_for = cache(_find_proxy)
        self._locations: dict[str, str] = {}

    @contextmanager
    def get(
        self, url: str, headers: Mapping[str, str], byte_range: range | None = None
    ) -> Iterator[Response]:
        """Any response but a redirect or a passing failure. Later ranges of a file skip its redirects."""
        location = self._locations.get(url) if byte_range else None
        try:
            response, final = self._follow(url, location or url, headers, byte_range)
            if location and response.status in (400, 401, 403, 404, 410):  # Its signature has expired.
                _release(response)
                response, final = self._follow(url, url, headers, byte_range)
            if byte_range and final != url and response.status == HTTPStatus.PARTIAL_CONTENT:
                self._locations[url] = final
            try:
                if response.status in _PASSING_STATUSES:
                    raise TransientError(describe(response), _retry_after(response))
                yield response
            finally:
                _release(response)
        except urllib3.exceptions.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise StorageError(str(error), "name a private authority's file in SSL_CERT_FILE") from None
            raise (StorageError if isinstance(error, ValueError) else TransientError)(str(error)) from None

    def _follow(
        self, url: str, location: str, headers: Mapping[str, str], byte_range: range | None
    ) -> tuple[Response, str]:
        public = {"User-Agent": "headrace", "Accept-Encoding": "identity"}
        if byte_range:
            public["Range"] = f"bytes={byte_range.start}-{byte_range.stop - 1}"
        for _ in range(_MOST_REDIRECTS):
            origin = urlsplit(location)[:2]
            traffic.count(requests=1)
            response = self._pool_behind(self._proxy_for(*origin)).request(
                "GET",
                location,
                headers={**public, **headers} if origin == urlsplit(url)[:2] else public,
                redirect=False,
                retries=False,
                preload_content=False,
                decode_content=False,
            )
            target = response.get_redirect_location()
            if not target:
                return response, location
            _release(response)
            location = _redirected(location, target)
        raise StorageError("the server redirects in circles")


def _redirected(location: str, target: str) -> str:
    scheme = urlsplit(location).scheme
    followed = urljoin(location, target)
    if (next_scheme := urlsplit(followed).scheme) not in ("https", scheme):
        raise StorageError(f"the server redirects from {scheme} to {next_scheme}, which is not followed")
    return followed


def describe(response: Response) -> str:
    return f"the server answered {response.status} {response.reason or ''}".strip()


def size_of_file(response: Response) -> int:
    """From the answer to a ranged request."""
    if response.status == HTTPStatus.OK:
        text = response.headers.get("Content-Length", "")
    else:
        is_empty = response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        text = response.headers.get("Content-Range", "0" if is_empty else "").rpartition("/")[2]
    if not text.isdecimal() or len(text) > _MOST_SIZE_DIGITS:
        raise UnsupportedError("the server does not give the file's size", "download it first")
    return int(text)


def read_range(
    path: str, offset: int, into: memoryview, get: Callable[[range], AbstractContextManager[Response]]
) -> None:
    """`get` gives a response that it has checked. A server may send less of a range than was asked for."""
    while into:
        wanted = range(offset, offset + len(into))
        with get(wanted) as response:
            size = _size_of_part(response, wanted)
            _refuse_compression(response, path, size)
            data = response.read(size)
        if len(data) != size:
            raise cut_short(len(data), size)
        into[:size] = data
        offset, into = offset + size, into[size:]


def _size_of_part(response: Response, wanted: range) -> int:
    if response.status == HTTPStatus.OK:
        if size_of_file(response) != len(wanted):
            raise UnsupportedError("the server does not send parts of files", "download the file first")
        return len(wanted)
    sent = re.match(rf"(?i)bytes {wanted.start}-(\d+)/", response.headers.get("Content-Range", ""))
    if sent is None or int(sent[1]) not in wanted:
        raise StorageError("the server sent another part of the file than was asked for")
    return int(sent[1]) + 1 - wanted.start


def _refuse_compression(response: Response, path: str, size: int) -> None:
    """A .gz file is often labelled as compressed, and is then sent as it lies."""
    coding = response.headers.get("Content-Encoding", "")
    is_files_own = "gzip" in coding and path.endswith((".gz", ".tgz")) and response.length_remaining == size
    if _COMPRESSIONS.search(coding) and not is_files_own:
        raise UnsupportedError("the server compresses the file as it sends it", "download it first")


def read_json(response: Response) -> Any:
    body = response.read(_MOST_JSON_BYTES + 1)
    if len(body) > _MOST_JSON_BYTES:
        raise UnsupportedError(f"the server's answer is over the limit of {_MOST_JSON_BYTES:,} bytes")
    if response.length_remaining:
        raise cut_short(len(body), len(body) + response.length_remaining)
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise StorageError("the server's answer is not valid JSON") from None


def _release(response: Response) -> None:
    """A connection can be used again once its body has been read, which is worth doing for a short one."""
    remaining = response.length_remaining
    if remaining is not None and remaining <= 1 << 16:
        response.drain_conn()
    else:
        response.close()
    response.release_conn()


def _retry_after(response: Response) -> float:
    """The Hugging Face Hub says when its limit is reset in the `RateLimit` header."""
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    if date := email.utils.parsedate(text):  # It is in GMT, whether or not it says so.
        return max(0, calendar.timegm(date) - time.time())
    reset = re.search(r"\bt=(\d+)", response.headers.get("RateLimit", ""))
    return float(reset[1]) if reset and response.status == HTTPStatus.TOO_MANY_REQUESTS else 0


def _find_proxy(scheme: str, host: str) -> str | None:
    return None if urllib.request.proxy_bypass(host) else urllib.request.getproxies().get(scheme)


def _make_pool(proxy: str | None) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager(maxsize=CONNECTIONS, timeout=timeout_seconds())
    url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth))
    return urllib3.ProxyManager(
        url.url, proxy_headers=headers, maxsize=CONNECTIONS, timeout=timeout_seconds()
    )
