"""What a ready batch costs the training thread, what a busy Python thread costs the engine, and the import.

Run it with torch installed, as `python -m bench.loop_overhead`.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import headrace

ROWS = 1 << 19
NAMES = [f"c{column}" for column in range(40)]
ROUNDS = 11


def ready_microseconds(path: Path, rows: int, **options: Any) -> float:
    """To take a batch, get each of its arrays and drop it. A mean, so that it counts waking the engine."""
    count = min(200, (1 << 16) // rows)
    means = []
    with headrace.Loader(path, rows, epochs=None, prefetch=4 * count, **options) as loader:
        batches = iter(loader)
        names = list(next(batches))
        for _ in range(2 * ROUNDS):
            time.sleep(0.03)
            start = time.thread_time()
            for batch in itertools.islice(batches, count):
                for name in names:
                    batch[name]
            means.append((time.thread_time() - start) / count * 1e6)
    return statistics.median(means)


def engine_seconds(path: Path, *, is_python_busy: bool, **options: Any) -> float:
    """The CPU time of all threads but a spinning one, for some epochs."""
    is_done = False
    spun = 0.0

    def spin() -> None:
        nonlocal spun
        while is_python_busy and not is_done:
            pass
        spun = time.thread_time()

    thread = threading.Thread(target=spin)
    start = time.process_time()
    thread.start()
    rows = sum(batch.num_rows for batch in headrace.Loader(path, 16384, epochs=6, threads=1, **options))
    is_done = True
    thread.join()
    assert rows == 6 * ROWS
    return time.process_time() - start - spun


def gathering_seconds(path: Path, make: Callable[[Mapping[str, Any]], Any], **options: Any) -> float:
    """The CPU time of an epoch whose batches each become one float32 matrix."""
    start = time.process_time()
    corners = [float(make(batch)[-1, -1]) for batch in headrace.Loader(path, 4096, threads=1, **options)]
    seconds = time.process_time() - start
    assert corners == pq.read_table(path, columns=NAMES[-1:]).column(0).to_pylist()[4095::4096]
    return seconds


def import_seconds(bytecode: Path) -> float:
    """With NumPy, and from bytecode as after an install. The first run writes that."""
    program = "import time; start = time.perf_counter(); import headrace; print(time.perf_counter() - start)"
    command = [sys.executable, "-E", "-X", f"pycache_prefix={bytecode}", "-c", program]
    return statistics.median([float(subprocess.check_output(command)) for _ in range(ROUNDS + 1)][1:])


def report_gathering(path: Path) -> None:
    ways: dict[str, Callable[[], float]] = {
        "Feature": lambda: gathering_seconds(
            path, lambda batch: batch["x"], columns={"x": headrace.Feature(NAMES, "float32")}
        ),
        "numpy.stack": lambda: gathering_seconds(
            path, lambda batch: np.stack(list(batch.values()), 1, dtype=np.float32)
        ),
        "torch.stack": lambda: gathering_seconds(
            path, lambda batch: torch.stack(list(batch.values()), 1).float(), output="torch"
        ),
    }
    rounds = [{name: way() for name, way in ways.items()} for _ in range(ROUNDS)]
    for name in ways:
        print(
            f"{name}: {ROWS / statistics.median(one[name] for one in rounds) / 1e6:.1f} M rows a CPU-second"
        )


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        path, random = Path(folder, "rows.parquet"), np.random.default_rng(0)
        table = pa.table({name: random.integers(0, 1000, ROWS, dtype=np.int32) for name in NAMES})
        pq.write_table(table, path, row_group_size=1 << 16)
        choices = {
            "3 columns": NAMES[:3],
            "40 columns": NAMES,
            "40 in a feature": {"x": headrace.Feature(NAMES)},
        }
        for (label, columns), rows, output in itertools.product(
            choices.items(), (256, 4096), ("numpy", "torch")
        ):
            microseconds = ready_microseconds(path, rows, columns=columns, output=output)
            print(f"{label}, {rows} rows, {output}: {microseconds:.1f} µs")
        for label, columns in list(choices.items())[1:]:
            ratios = [
                engine_seconds(path, is_python_busy=True, columns=columns)
                / engine_seconds(path, is_python_busy=False, columns=columns)
                for _ in range(ROUNDS)
            ]
            print(f"{label}, beside a busy thread: {statistics.median(ratios) - 1:+.1%} CPU time")
        report_gathering(path)
        print(f"import headrace: {import_seconds(Path(folder, 'bytecode')):.3f} s")


if __name__ == "__main__":
    main()
