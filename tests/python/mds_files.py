"""Writes MDS from its description, with none of our code. test_mds_streaming.py has the real writer."""

import bz2
import gzip
import hashlib
import itertools
import json
import struct

import numpy as np
import pyarrow as pa

COMPRESSORS = {
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "gz": lambda data: gzip.compress(data, mtime=0),
    "br": lambda data: pa.compress(data, "brotli", asbytes=True),
    "bz2": bz2.compress,
    "snappy": lambda data: pa.compress(data, "snappy", asbytes=True),
}
NUMBERS = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
NUMBERS.remove("float8")


def stored_size(encoding):
    family, *arguments = ("int64" if encoding == "int" else encoding).split(":")
    if family in NUMBERS:
        return np.dtype(family).itemsize
    if len(arguments) == 2:
        return np.dtype(arguments[0]).itemsize * int(np.prod([int(n) for n in arguments[1].split(",")]))
    return None


def encode(encoding, value):
    """Bytes are stored as they are, whatever the encoding."""
    family, *arguments = ("int64" if encoding == "int" else encoding).split(":")
    if isinstance(value, bytes):
        return value
    if family in NUMBERS:
        return np.array(value, family).tobytes()
    if family == "ndarray":
        code = bytes([8 * value.itemsize + "uif".index(value.dtype.kind)])
        width = np.min_scalar_type(max(value.shape))
        shape = (
            bytes([4 * value.ndim + width.itemsize.bit_length() - 1]) + np.array(value.shape, width).tobytes()
        )
        return b"".join([code, shape, value.tobytes()][len(arguments) :])
    if isinstance(value, list):
        head = [0] * family.startswith("list") + [len(value), *map(len, value)]
        return struct.pack(f"<{len(head)}I", *head) + b"".join(value)
    return str(value).encode()


def encode_shard(columns, rows):
    samples = []
    for row in rows:
        values = {name: encode(encoding, row[name]) for name, encoding in columns.items()}
        sizes = [len(values[name]) for name, encoding in columns.items() if stored_size(encoding) is None]
        samples.append(struct.pack(f"<{len(sizes)}I", *sizes) + b"".join(values.values()))
    settings = json.dumps({"column_names": list(columns)}).encode()
    offsets = itertools.accumulate(map(len, samples), initial=4 * (len(rows) + 2) + len(settings))
    return struct.pack(f"<{len(rows) + 2}I", len(rows), *offsets) + settings + b"".join(samples)


def write_mds(folder, columns, shards, compression=None, hashes=(), keep=("raw_data", "zip_data")):
    """`columns` maps names to encodings, and each shard is a list of dict rows."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for number, rows in enumerate(shards):
        entry = {
            "column_encodings": list(columns.values()),
            "column_names": list(columns),
            "column_sizes": list(map(stored_size, columns.values())),
            "compression": compression,
            "format": "mds",
            "hashes": list(hashes),
            "samples": len(rows),
            "size_limit": None,
            "version": 2,
            "zip_data": None,
        }
        raw = encode_shard(columns, rows)
        copies = {"raw_data": (f"shard.{number:05}.mds", raw)}
        if compression:
            extension = compression.partition(":")[0]
            copies["zip_data"] = (f"shard.{number:05}.mds.{extension}", COMPRESSORS[extension](raw))
        for key, (name, data) in copies.items():
            digests = {algorithm: hashlib.new(algorithm, data).hexdigest() for algorithm in hashes}
            entry[key] = {"basename": name, "bytes": len(data), "hashes": digests}
            if key in keep:
                (folder / name).write_bytes(data)
        entries.append(entry)
    write_index(folder, entries)
    return folder


def read_index(folder):
    return json.loads((folder / "index.json").read_bytes())["shards"]


def write_index(folder, entries):
    (folder / "index.json").write_text(json.dumps({"shards": entries, "version": 2}, sort_keys=True))


def every_encoding(rows):
    """For each column: its encoding, its values, and the Arrow array that they read as."""
    random = np.random.default_rng(rows)
    numbers = range(rows)
    blobs = [random.bytes(number % 70) for number in numbers]
    words = ["é" * (number % 40) + str(number) for number in numbers]
    lists = [blobs[number : number + number % 4] for number in numbers]
    vectors = [np.arange(1 + 37 * number % 300, dtype="int32") for number in numbers]
    matrices = [random.random((1 + number % 3, 2), "float32") for number in numbers]
    grids = random.integers(0, 999, (rows, 2, 3), "uint16")
    mixed = [np.ones(2, NUMBERS[number % 3]) for number in numbers]
    tensor = pa.struct({"data": pa.list_(pa.float32()), "shape": pa.list_(pa.int64())})
    tensors = pa.array([{"data": matrix.ravel(), "shape": matrix.shape} for matrix in matrices], tensor)
    floats = [*random.normal(size=rows - 3).tolist(), 1e300, -0.0, float("inf")]
    integers = [-(7 ** (number % 23)) for number in numbers]

    columns = {name: (name, values := np.arange(rows).astype(name), pa.array(values)) for name in NUMBERS}
    columns |= {
        name: (name, blobs, pa.array(blobs)) for name in ("bytes", "jpeg", "png", "pil", "pkl", "custom")
    }
    columns |= {name: (name, words, pa.array(words)) for name in ("str", "json", "str_decimal")}
    columns |= {name: (name, lists, pa.array(lists)) for name in ("list[jpeg]", "list[pil]", "jpeg_array")}
    return columns | {
        "int": ("int", integers, pa.array(integers)),
        "str_int": ("str_int", integers, pa.array(integers)),
        "str_float": ("str_float", floats, pa.array(floats)),
        "grid": (
            "ndarray:uint16:2,3",
            grids,
            pa.array(grids.tolist(), pa.list_(pa.list_(pa.uint16(), 3), 2)),
        ),
        "vector": ("ndarray:int32", vectors, pa.array(vectors)),
        "matrix": ("ndarray:float32", matrices, tensors),
        "any_vector": ("ndarray", vectors, pa.array(vectors)),
        "any_matrix": ("ndarray", matrices, tensors),
        "any_type": ("ndarray", mixed, pa.array([encode("ndarray", array) for array in mixed])),
    }


def write_every_encoding(folder, shard_rows, columns=None, **options):
    """Returns the table that the folder reads as."""
    known = every_encoding(sum(shard_rows))
    columns = {name: known[name] for name in columns or sorted(known)}
    rows = iter({name: column[1][row] for name, column in columns.items()} for row in range(sum(shard_rows)))
    shards = [list(itertools.islice(rows, count)) for count in shard_rows]
    write_mds(folder, {name: column[0] for name, column in columns.items()}, shards, **options)
    return pa.table({name: column[2] for name, column in columns.items()})
