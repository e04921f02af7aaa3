"""pyarrow's S3 client by itself: it fetches every byte of a folder, and decodes nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.fs

# One client holds no more.
_CONNECTIONS = 25


def sum_of_words(data: memoryview | bytes) -> int:
    """Reads the bytes, as a training loop would. It adds up over ranges that start at multiples of 8."""
    return int(np.frombuffer(data, np.uint64, len(data) // 8).sum())


@dataclass(frozen=True)
class BareClient:
    range_bytes: int
    threads: int

    def fetch(
        self, connect: Callable[[], pyarrow.fs.S3FileSystem], folder: str, keep_in: Path | None = None
    ) -> int:
        """Opens each file once, and reads into buffers that it reuses. Returns the sum of the words.

        With `keep_in`, it writes each range to a file there, which is the least that a cache must do.
        """
        clients = [connect() for _ in range(-(-self.threads // _CONNECTIONS))]
        infos = clients[0].get_file_info(pyarrow.fs.FileSelector(folder))
        own = threading.local()

        def open_file(index: int) -> pa.NativeFile:
            return clients[index % len(clients)].open_input_file(infos[index].path)

        def read(place: tuple[pa.NativeFile, int]) -> int:
            file, offset = place
            if not hasattr(own, "buffer"):
                own.buffer = np.empty(self.range_bytes, np.uint8).data
            into = own.buffer[: file.size() - offset]
            data = into[: file.get_stream(offset, len(into)).readinto(into)]
            if keep_in:
                (keep_in / f"{id(file)}-{offset}").write_bytes(data)
            return sum_of_words(data)

        with ThreadPoolExecutor(self.threads) as pool:
            files = list(pool.map(open_file, range(len(infos))))
            # File by file in turn, which keeps all the clients busy.
            offsets = range(0, max(file.size() for file in files), self.range_bytes)
            places = [(file, offset) for offset in offsets for file in files if offset < file.size()]
            return sum(pool.map(read, places)) % 2**64
