"""MDS. The engine encodes the samples, and a shard is held in memory until its header can be written."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from headrace import _core
from headrace.errors import UsageError
from headrace.writing.encoder import Encoder
from headrace.writing.settings import MDS_MOST_BYTES, WriteSettings

_DEFAULT_HASHES = ("xxh3_64",)


class _Samples(NamedTuple):
    data: NDArray[np.uint8]
    ends: NDArray[np.uint32]

    @property
    def stored_bytes(self) -> int:
        """Each sample has an offset in the header."""
        return self.data.nbytes + self.ends.nbytes


def mds_encoder(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    samples = _SampleEncoder(schema, settings)
    return Encoder(samples.encode, partial(_MdsFile, samples), samples.empty_bytes)


class _SampleEncoder:
    def __init__(self, schema: pa.Schema, settings: WriteSettings) -> None:
        given = dict(settings.encodings or ())
        if unknown := given.keys() - set(schema.names):
            raise UsageError(f"encodings names the column {min(unknown)!r}, which is not in the schema")
        self._native = _core.MdsEncoder(schema, _tensor_encodings(schema) | given)
        encodings, sizes = zip(*self._native.columns(), strict=True)
        self.codec, self.level = settings.codec_name, settings.codec_level
        self.hashes = _DEFAULT_HASHES if settings.hashes is None else tuple(settings.hashes)
        extension = settings.suffix.removeprefix(".mds").removeprefix(".")
        self.config = {
            "column_encodings": encodings,
            "column_names": schema.names,
            "column_sizes": sizes,
            "compression": f"{extension}:{self.level}" if self.level is not None else extension or None,
            "format": "mds",
            "hashes": self.hashes,
            "size_limit": None,
            "version": 2,
        }
        self.config_text = json.dumps(self.config).encode()
        self.empty_bytes = 8 + len(self.config_text)

    def encode(self, block: _core.Batch) -> _Samples:
        return _Samples(*self._native.encode(block))


class _MdsFile:
    def __init__(self, encoder: _SampleEncoder, output: _core.OutputFile) -> None:
        self._encoder = encoder
        self._output = output
        self._blocks: list[_Samples] = []
        self._raw_bytes = encoder.empty_bytes

    def size_with(self, block: _Samples) -> int:
        return self._raw_bytes + block.stored_bytes

    def append(self, block: _Samples) -> None:
        if self.size_with(block) > MDS_MOST_BYTES:
            raise UsageError("an MDS shard must be smaller than 4 GiB", "put fewer rows in each")
        self._blocks.append(block)
        self._raw_bytes += block.stored_bytes

    def finish(self) -> dict[str, Any]:
        """Gives the shard's entry in index.json, but for the names of its files."""
        samples = sum(len(block.ends) for block in self._blocks)
        pieces = [self._header(samples), *(block.data for block in self._blocks)]
        entry = {
            **self._encoder.config,
            "samples": samples,
            "raw_data": self._describe(pieces),
            "zip_data": None,
        }
        if self._encoder.codec != "none":
            pieces = [_compress(np.concatenate(pieces), self._encoder.codec, self._encoder.level)]
            entry["zip_data"] = self._describe(pieces)
        for piece in pieces:
            self._output.write(piece.data)
        self._blocks.clear()
        return entry

    def _header(self, samples: int) -> NDArray[np.uint8]:
        start = self._encoder.empty_bytes + 4 * samples
        table = [np.array([samples, start], np.uint32)]
        for block in self._blocks:
            table.append(block.ends + np.uint32(start))
            start += len(block.data)
        return np.frombuffer(np.concatenate(table).tobytes() + self._encoder.config_text, np.uint8)

    def _describe(self, pieces: Sequence[NDArray[np.uint8]]) -> dict[str, Any]:
        digests = {algorithm: _core.mds_digest(algorithm, pieces) for algorithm in self._encoder.hashes}
        return {"bytes": sum(map(len, pieces)), "hashes": digests}


def _compress(raw: NDArray[np.uint8], codec: Any, level: int | None) -> NDArray[np.uint8]:
    if codec == "bz2":
        import bz2

        return np.frombuffer(bz2.compress(raw.data, level or 9), np.uint8)
    compressed: Any = pa.Codec(codec, level).compress(raw.data)
    return np.frombuffer(compressed, np.uint8)


def _tensor_encodings(schema: pa.Schema) -> dict[str, str]:
    """A tensor's shape is not part of the type that stores it."""
    encodings = {}
    for field in schema:
        if isinstance(field.type, pa.FixedShapeTensorType):
            dtype = pa.nulls(0, field.type.value_type).to_numpy(zero_copy_only=False).dtype
            encodings[field.name] = f"ndarray:{dtype}:{','.join(map(str, field.type.shape))}"
    return encodings
