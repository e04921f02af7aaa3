"""pyarrow's S3 client by itself: it fetches every byte of a folder, and decodes nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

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

    def __str__(self) -> str:
        return f"{self.range_bytes >> 20} MiB x {self.threads}"

    def fetch(self, connect: Callable[[], pyarrow.fs.S3FileSystem], folder: str) -> int:
        """Opens each file once, and reads into buffers that it reuses. Returns the sum of the words."""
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
            return sum_of_words(into[: file.get_stream(offset, len(into)).readinto(into)])

        with ThreadPoolExecutor(self.threads) as pool:
            files = list(pool.map(open_file, range(len(infos))))
            # File by file in turn, which keeps all the clients busy.
            offsets = range(0, max(file.size() for file in files), self.range_bytes)
            places = [(file, offset) for offset in offsets for file in files if offset < file.size()]
            return sum(pool.map(read, places)) % 2**64
