"""MDS from MosaicML Streaming to Headrace and back. test_packaging.py runs it where both are installed."""

import decimal
import io
import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image
from streaming_peer import import_streaming

import headrace

streaming = import_streaming()
ROWS = 40
NUMBERS = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
NUMBERS.remove("float8")


def image(number):
    return Image.new("RGB", (2 + number % 3, 3), (number, 0, 0))


def pixels(picture):
    """JPEG is lossy, so only the others are compared in full."""
    picture = Image.open(io.BytesIO(picture)) if isinstance(picture, bytes) else picture
    return picture.size, picture.getpixel((0, 0))[0] if picture.format != "JPEG" else None


def jpeg(number):
    image(number).save(stored := io.BytesIO(), "JPEG")
    return stored.getvalue()


def raw_image(number):
    return struct.pack("<3I", *image(number).size, 3) + b"RGB" + image(number).tobytes()


def matrix(number):
    return np.full((1 + number % 2, 300), number, "float32")


def tensor(array):
    return {"data": array.ravel().tolist(), "shape": list(array.shape)}


# For each encoding: a row's value, and whether what we read is that row's.
CASES = {
    **{name: (np.dtype(name).type, lambda n, value: value == n) for name in NUMBERS},
    "int": (lambda n: -n, lambda n, value: value == -n),
    "str": (lambda n: "é" * n, lambda n, value: value == "é" * n),
    "bytes": (bytes, lambda n, value: value == bytes(n)),
    "str_int": (lambda n: n**9, lambda n, value: value == n**9),
    "str_float": (lambda n: n / 7e30, lambda n, value: value == n / 7e30),
    "str_decimal": (lambda n: decimal.Decimal(n) / 8, lambda n, value: decimal.Decimal(value) * 8 == n),
    "json": (lambda n: {"n": [n]}, lambda n, value: json.loads(value) == {"n": [n]}),
    "pkl": (lambda n: {n}, lambda n, value: pickle.loads(value) == {n}),
    "ndarray": (lambda n: np.arange(n + 1), lambda n, value: value == list(range(n + 1))),
    "ndarray:float32": (matrix, lambda n, value: value == tensor(matrix(n))),
    "ndarray:int8:2,1": (lambda n: np.full((2, 1), n, "int8"), lambda n, value: value == [[n], [n]]),
    "pil": (image, lambda n, value: value == raw_image(n)),
    "png": (image, lambda n, value: pixels(value) == pixels(image(n))),
    "jpeg": (image, lambda n, value: value == jpeg(n)),
    "list[pil]": (lambda n: [image(n)] * (n % 3), lambda n, value: value == [raw_image(n)] * (n % 3)),
    "list[png]": (lambda n: [image(n)], lambda n, value: pixels(*value) == pixels(image(n))),
    "list[jpeg]": (lambda n: [image(n)] * 2, lambda n, value: value == [jpeg(n)] * 2),
    "jpeg_array": (lambda n: [jpeg(n)] * 2, lambda n, value: value == [jpeg(n)] * 2),
}


def comparable(value):
    if isinstance(value, list):
        return list(map(comparable, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    return value.tobytes() if isinstance(value, Image.Image) else (type(value), value)


def read_with_streaming(folder, **options):
    """As if it were remote, so that the shards are decompressed and checked."""
    dataset = streaming.StreamingDataset(
        remote=folder, local=f"{folder}-cache", batch_size=1, allow_unsafe_types=True, **options
    )
    return [{name: comparable(value) for name, value in dataset[row].items()} for row in range(len(dataset))]


def write_with_streaming(folder, **options):
    with streaming.MDSWriter(
        out=folder, columns={name: name for name in CASES}, size_limit="90kb", **options
    ) as writer:
        for number in range(ROWS):
            writer.write({name: make(number) for name, (make, _) in CASES.items()})


def check_what_we_read(folder, repeats=1):
    rows = pa.Table.from_batches(headrace.open(folder).batches()).to_pylist()
    assert len(rows) == repeats * ROWS
    for number, row in enumerate(rows):
        for name, (_, is_right) in CASES.items():
            assert is_right(number % ROWS, row[name]), (folder, number, name)
    assert headrace.verify(folder).ok


def exchange_every_encoding():
    for number, codec in enumerate([None, "zstd", "zstd:9", "gz", "br:3", "bz2", "snappy"]):
        theirs, ours = f"theirs/{number}", f"ours-{number}"
        write_with_streaming(theirs, compression=codec)
        check_what_we_read(theirs)
        headrace.convert(theirs, ours, format="mds", codec=codec, max_rows=15)
        assert read_with_streaming(ours, validate_hash="xxh3_64") == read_with_streaming(theirs), codec
    streaming.base.util.merge_index([f"theirs/{number}/index.json" for number in range(3)], "theirs")
    check_what_we_read("theirs", repeats=3)


def exchange_every_hash():
    hashes = sorted(streaming.base.hashing.get_hashes())
    for algorithm in hashes:
        write_with_streaming(algorithm, hashes=[algorithm])
        assert headrace.verify(algorithm).ok, algorithm
        shard = Path(algorithm, "shard.00000.mds")
        shard.write_bytes(shard.read_bytes()[:-1] + b"\xff")
        assert algorithm in headrace.verify(algorithm).findings[0].cause
    headrace.convert("ours-0", "hashed", format="mds", codec="gz", hashes=hashes)
    for entry in json.loads(Path("hashed/index.json").read_text())["shards"]:
        stored = Path("hashed", entry["zip_data"]["basename"]).read_bytes()
        assert entry["zip_data"]["hashes"] == {
            name: streaming.base.hashing.get_hash(name, stored) for name in hashes
        }


def export_arrow_types():
    table = pa.table(
        {
            "meta": [{"a": [1.5, None], "b": '"\n'}],
            "flag": [True],
            "none": pa.array([[]], pa.list_(pa.int8())),
        }
    )
    with headrace.Writer("arrow", format="mds") as writer:
        writer.write(table)
    expected = {"meta": table["meta"][0].as_py(), "flag": np.uint8(1), "none": np.empty(0, "int8")}
    assert read_with_streaming("arrow") == [{name: comparable(value) for name, value in expected.items()}]


if __name__ == "__main__":
    exchange_every_encoding()
    exchange_every_hash()
    export_arrow_types()
    print("done")
