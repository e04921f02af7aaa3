"""Times a shuffled epoch beside MosaicML Streaming, litdata, Grain and Zephon, locally or from MinIO.

Each loader reads files that its own package wrote, in a fresh process, from construction to the last batch.
Headrace reads Streaming's files. Every run must deliver all rows, with the right sum.
bench/streaming-requirements.txt says how to install the peers.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import machine, markdown
from bench.arguments import new_parser
from bench.peers.streaming_loaders import SEQUENCE, SHARD_BYTES, Job
from tests.python.servers.minio import S3Endpoint, running_minio

_log = logging.getLogger(__name__)

ROWS = {"text": 16384 * 20, "tokens": 16384 * 3}
BATCH_SIZES = {"text": 256, "tokens": 32}


@dataclass(frozen=True)
class Contender:
    loader: str
    format: str
    options: dict[str, Any] = field(default_factory=dict)


def zephon(format: str, runner: str) -> Contender:
    return Contender("zephon", format, {"runner": runner, "source": {}})


# No worker processes or threads, which cost more CPU than they save.
LOCAL = [
    Contender("headrace", "mds"),
    Contender("mosaicml-streaming", "mds"),
    Contender("litdata", "litdata"),
    Contender("grain", "array_record", {"num_threads": 0, "prefetch_buffer_size": 0}),
    zephon("mds", "inline"),
    zephon("parquet", "inline"),
]
# ArrayRecord, and so Grain, cannot read S3.
REMOTE = [
    Contender("headrace", "mds", {"cache": True}),
    Contender("headrace", "mds", {"cache": False}),
    # With workers, one reads a shard that another is still downloading, and fails.
    Contender("mosaicml-streaming", "mds"),
    Contender("litdata", "litdata", {"max_pre_download": 8}),
    Contender("litdata", "litdata", {"max_pre_download": 8, "workers": 2}),
    zephon("parquet", "threads"),
]


def make_table(workload: str, rows: int) -> tuple[pa.Table, int]:
    """With the sum that the loaders must find."""
    random = np.random.default_rng(0)
    if workload == "tokens":
        tokens = random.integers(0, 128_000, (rows, SEQUENCE), np.int32)
        column = pa.FixedSizeListArray.from_arrays(pa.array(tokens.ravel()), SEQUENCE)
        return pa.table({"tokens": column}), int(tokens[:, 0].sum() + tokens[:, -1].sum())
    ends = np.cumsum([0, *random.integers(50, 350, rows)], dtype=np.int32)
    letters = random.choice(np.frombuffer(b"abcdefghijklmnopqrstuvwxyz     ", np.uint8), ends[-1])
    text = pa.Array.from_buffers(
        pa.string(), rows, [None, pa.py_buffer(ends.data), pa.py_buffer(letters.data)]
    )
    return pa.table({"id": np.arange(rows), "text": text}), sum(range(rows)) + int(ends[-1])


class Workload:
    def __init__(self, name: str, scale: float, data: Path, peers_python: Path) -> None:
        self.name = name
        self._rows = int(ROWS[name] * scale)
        self._folder = data / f"streaming-{name}-{self._rows}"
        self._peers_python = peers_python
        self._sum_file = self._folder / "sum"
        if not self._sum_file.exists():
            self._write_parquet()

    def files(self, format: str) -> Path:
        folder = self._folder / format
        if not folder.exists():
            _log.info("writing %s", folder)
            draft = tempfile.mkdtemp(dir=self._folder)
            self._run(Job("write", format, self.name, str(self._folder / "parquet"), draft), {})
            Path(draft).rename(folder)
        return folder

    def measure(self, contender: Contender, server: S3Endpoint | None) -> dict[str, Any]:
        files = self.files(contender.format)
        source, environment = str(files), {}
        if server:
            source, environment = self._upload(files, server), server.environment
            environment["S3_ENDPOINT_URL"] = environment["AWS_ENDPOINT_URL"]
            # For the obstore client in litdata.
        # Reading the files puts them in the page cache.
        for path in files.iterdir():
            path.read_bytes()
        with tempfile.TemporaryDirectory(dir=self._folder) as cache:
            job = Job(
                "read", contender.loader, self.name, source, cache, BATCH_SIZES[self.name], contender.options
            )
            found: dict[str, Any] = json.loads(self._run(job, environment).splitlines()[-1])
        if (found["rows"], found["checksum"]) != (self._rows, int(self._sum_file.read_text())):
            raise RuntimeError(f"{contender} delivered other rows: {found}")
        _log.info("%s %s: %s", self.name, contender, found)
        return {"workload": self.name, **asdict(contender), **found}

    def _write_parquet(self) -> None:
        table, total = make_table(self.name, self._rows)
        (self._folder / "parquet").mkdir(parents=True, exist_ok=True)
        rows = SHARD_BYTES * len(table) // table.nbytes
        for start in range(0, len(table), rows):
            path = self._folder / "parquet" / f"{start:09}.parquet"
            pq.write_table(table[start : start + rows], path, compression="none", use_dictionary=False)
        self._sum_file.write_text(str(total))

    def _upload(self, files: Path, server: S3Endpoint) -> str:
        key = f"{self._folder.name}/{files.name}"
        filesystem = server.filesystem()
        filesystem.create_dir(self._folder.name)
        last = max(path.name for path in files.iterdir())
        return (
            f"s3://{key}" if filesystem.get_file_info(f"{key}/{last}").is_file else server.upload(files, key)
        )

    def _run(self, job: Job, environment: dict[str, str]) -> str:
        python = sys.executable if job.name == "headrace" else self._peers_python
        command = [str(python), "-m", "bench.peers.streaming_loaders", json.dumps(asdict(job))]
        environment = (
            os.environ | environment | {"LITDATA_DISABLE_VERSION_CHECK": "1", "JAX_PLATFORMS": "cpu"}
        )
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def optional_minio(folder: Path | None) -> Iterator[S3Endpoint | None]:
    if folder is None:
        yield None
        return
    with running_minio(folder) as server:
        yield server


def report(results: list[dict[str, Any]]) -> str:
    rows = []
    for result in results:
        ours = next(other for other in results if other["workload"] == result["workload"])
        options = " ".join(f"{name}={value}" for name, value in result["options"].items() if value != {})
        cells = [
            result["workload"],
            f"{result['loader']} {result['version']}",
            f"{result['format']} {options}",
        ]
        for clock in ("cpu_seconds", "seconds"):
            cells += [f"{result['rows'] / result[clock]:,.0f}", f"{result[clock] / ours[clock]:.1f}x"]
        rows.append(cells)
    header = ["Rows", "Loader", "Settings", "Rows per CPU-second", "Our lead", "Rows per second", "Our lead"]
    return f"{machine.hardware()}\n\n{markdown.table(header, rows)}"


def main() -> None:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--peers", type=Path, required=True, metavar="VENV", help="the virtual environment that has them")
    add("--workloads", nargs="+", choices=list(ROWS), default=list(ROWS))
    add(
        "--loaders",
        nargs="+",
        metavar="NAME",
        help="only these; the first row is what leads are measured from",
    )
    add("--scale", type=float, default=1.0, help="multiplies the number of rows")
    add("--repeats", type=int, default=1, help="interleaved runs, of which the median counts")
    add("--minio", action="store_true", help="read from a private MinIO, with an empty cache")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    data = arguments.data.absolute()
    contenders = [
        contender
        for contender in (REMOTE if arguments.minio else LOCAL)
        if contender.loader in (arguments.loaders or [contender.loader])
    ]
    workloads = [
        Workload(name, arguments.scale, data, arguments.peers / "bin" / "python")
        for name in arguments.workloads
    ]
    with optional_minio(data / "streaming-minio" if arguments.minio else None) as server:
        rounds = [
            [workload.measure(contender, server) for workload in workloads for contender in contenders]
            for _ in range(arguments.repeats)
        ]
    results = [
        runs[0] | {clock: median(run[clock] for run in runs) for clock in ("seconds", "cpu_seconds")}
        for runs in zip(*rounds, strict=True)
    ]
    print(report(results))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
