"""Reads the DLRM workload from MinIO, with and without latency. Needs `make servers`."""

import json
import os
import tempfile
from dataclasses import asdict
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.datasets import READ_COLUMNS
from headrace.cache import CacheChoice
from headrace.workload import DLRM
from tests.python.servers.minio import S3Endpoint, running_minio
from tests.python.servers.proxy import running_proxy

BUCKET = "dlrm"
FILES = 4
ROWS_PER_FILE = 221_184
EPOCHS = 3
LATENCY_SECONDS = 0.05

LAYOUTS: dict[str, dict[str, Any]] = {
    "reference": {"layout": "reference"},
    "aligned": {},
    "aligned-73728": {"block_rows": 73_728},
    "ipc": {"format": "arrow"},
}
HEADER = ["Layout", "Store", "GB/s", "Downloaded ÷ delivered", "Requests an epoch", "Mean read, MB"]
HEADER += ["Read p50 / p99, ms", "First batch, ms", "CPU, ms per GB"]


def checksum_by_pyarrow(server: S3Endpoint) -> int:
    table = pq.read_table(
        f"{BUCKET}/aligned-73728", columns=list(READ_COLUMNS), filesystem=server.filesystem()
    )
    digest = headrace.Digest()
    for _ in range(EPOCHS):
        digest.update(table)
    return digest.value


def measure(layout: str, endpoint: S3Endpoint, cache: CacheChoice, repeats: int) -> headrace.Benchmark:
    os.environ.update(endpoint.environment)
    source = f"s3://{BUCKET}/{layout}"
    # Only in file order can pyarrow vouch for the checksum.
    options: dict[str, Any] = {"workload": DLRM, "step_seconds": 0, "shuffle": False, "cache": cache}
    if cache:
        headrace.bench(source, epochs=1, **options)
    return headrace.bench(source, epochs=EPOCHS, repeats=repeats, **options)


def describe(result: headrace.Benchmark) -> list[str]:
    rate, latency = result.spread["delivered_bytes_per_second"], result.read_latency
    return [
        f"{rate.median / 1e9:.2f} ({rate.lowest / 1e9:.2f}-{rate.highest / 1e9:.2f})",
        f"{result.bytes_downloaded / result.bytes_delivered:.2f}",
        f"{result.remote_requests / EPOCHS:,.0f}",
        f"{result.mean_read_bytes / 1e6:.2f}" if latency.count else "",
        f"{latency.p50 * 1e3:.0f} / {latency.p99 * 1e3:.0f}" if latency.count else "",
        f"{result.first_batch_seconds * 1e3:.0f}",
        f"{1e12 / result.delivered_bytes_per_cpu_second:,.0f}",
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument(
        "--repeats", type=int, default=3, metavar="N", help="of a case; 0 only makes the data"
    )
    options = parser.parse_args()
    results = {}
    with running_minio(options.data / "dlrm-minio") as server, running_proxy(server.port) as proxy:
        os.environ.update(server.environment)
        server.filesystem().create_dir(BUCKET)
        for layout, settings in LAYOUTS.items():
            headrace.datagen(
                DLRM, f"s3://{BUCKET}/{layout}", files=FILES, rows_per_file=ROWS_PER_FILE, **settings
            )
        expected = checksum_by_pyarrow(server)
        proxy.inject(latency=LATENCY_SECONDS)
        for layout in LAYOUTS if options.repeats else ():
            with tempfile.TemporaryDirectory(dir=options.data) as folder:
                stores: dict[str, tuple[S3Endpoint, CacheChoice]] = {
                    "MinIO": (server, False),
                    "with 50 ms": (S3Endpoint(proxy.port), False),
                    "with 50 ms, cached": (S3Endpoint(proxy.port), headrace.Cache(folder)),
                }
                for store, (endpoint, cache) in stores.items():
                    results[layout, store] = result = measure(layout, endpoint, cache, options.repeats)
                    if any(int(run.checksum, 16) != expected for run in result.runs):
                        raise SystemExit(f"{layout} gave other rows than pyarrow reads")
    print(f"{machine.hardware()}; pyarrow {pa.__version__}\n")
    print(markdown.table(HEADER, [[*case, *describe(result)] for case, result in results.items()]))
    if options.json:
        cases = [
            {"layout": layout, "store": store, **asdict(result)}
            for (layout, store), result in results.items()
        ]
        options.json.write_text(json.dumps(cases, indent=2))


if __name__ == "__main__":
    main()
