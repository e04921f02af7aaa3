"""Arrow IPC files and streams, which pyarrow writes through our output file."""

from typing import Any

import pyarrow as pa

from headrace import _core
from headrace.writing.settings import WriteSettings

# What a file's footer says of each record batch.
_FOOTER_ENTRY_BYTES = 24
# A codec's framing, the length before it and the padding after it take less than this for any buffer.
_BUFFER_FRAMING_BYTES = 128


class IpcEncoder:
    takes_slices = False

    def __init__(self, schema: pa.Schema, settings: WriteSettings) -> None:
        self._schema = schema
        self._is_stream = settings.format == "arrow-stream"
        self._codec: Any = None if settings.codec == "none" else settings.codec
        self.only_copies = self._codec is None
        self.empty_bytes = self._measure([])
        self.footer_entry_bytes = 0 if self._is_stream else _FOOTER_ENTRY_BYTES

    def encode(self, block: _core.Batch) -> pa.RecordBatch:
        """The writer compresses a batch's buffers, on pyarrow's threads."""
        return pa.record_batch(block)

    def start(self, output: _core.OutputFile) -> "_IpcFile":
        return _IpcFile(self, output)

    def open_writer(self, sink: Any) -> Any:
        new_writer = pa.ipc.new_stream if self._is_stream else pa.ipc.new_file
        return new_writer(sink, self._schema, options=pa.ipc.IpcWriteOptions(compression=self._codec))

    def fits(self, batch: pa.RecordBatch, room: int) -> bool:
        """Compresses the batch an extra time only if it may not fit."""
        if self._codec:
            buffers = sum(len(column.buffers()) for column in batch.columns)
            if 2 * pa.ipc.get_record_batch_size(batch) + _BUFFER_FRAMING_BYTES * buffers <= room:
                return True
        return self._measure([batch]) - self.empty_bytes <= room

    def head_bytes(self) -> int:
        """The size of a file up to its first batch."""
        return (0 if self._is_stream else len(b"ARROW1\0\0")) + self._schema.serialize().size

    def _measure(self, batches: list[pa.RecordBatch]) -> int:
        sink = pa.MockOutputStream()
        with self.open_writer(sink) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return sink.size()


class _Sink:
    """As much of a Python file as pyarrow uses."""

    closed = False

    def __init__(self, output: _core.OutputFile) -> None:
        self.write = output.write

    def close(self) -> None:
        """The output's owner commits or discards it."""


class _IpcFile:
    def __init__(self, encoder: IpcEncoder, output: _core.OutputFile) -> None:
        self._encoder = encoder
        self._output = output
        self._writer = encoder.open_writer(_Sink(output))
        # pyarrow writes the head with the first batch.
        self._head_bytes = encoder.head_bytes()
        self._tail_bytes = encoder.empty_bytes - self._head_bytes

    def fits(self, block: pa.RecordBatch, max_bytes: int) -> bool:
        used = max(self._output.size, self._head_bytes) + self._tail_bytes
        return self._encoder.fits(block, max_bytes - used)

    def append(self, block: pa.RecordBatch) -> None:
        self._writer.write_batch(block)
        self._tail_bytes += self._encoder.footer_entry_bytes

    def finish(self) -> None:
        self._writer.close()
