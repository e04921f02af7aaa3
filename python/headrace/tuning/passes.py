"""The pieces of work of a trial. Each runs in a process of its own."""

import shutil
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import headrace
from headrace.benchmark.page_cache import evict_from_page_cache, keep_in_page_cache
from headrace.benchmark.results import Benchmark
from headrace.locations import Locations
from headrace.tuning.setups import Files

# Uneven files take these shares of the rows in turn: one file is 16 times the size of another.
_UNEVEN_SHARES = (16, 1, 4, 2)


def rewrite(source: Path, files: Files, folder: Path) -> None:
    dataset = headrace.open(source)
    if not files.uneven:
        headrace.convert(dataset, folder, max_rows=files.rows_per_file, **files.write_options())
        return
    count = -(-len(dataset) // files.rows_per_file)
    shares = [_UNEVEN_SHARES[index % len(_UNEVEN_SHARES)] for index in range(count)]
    ends = [len(dataset) * total // sum(shares) for total in accumulate(shares)]
    folder.mkdir()
    part = folder / "part"
    for index, (start, end) in enumerate(pairwise(sorted({0, *ends}))):
        headrace.convert(dataset.slice(start, end), part, max_rows=end - start, **files.write_options())
        (written,) = map(Path, headrace.open(part).files)
        written.rename(folder / f"part-{index:05}{written.suffix}")
        shutil.rmtree(part)


def read(source: Path | Locations, *, cold: bool = False, **options: Any) -> Benchmark:
    if isinstance(source, Path):
        # `bench` would start another process for a cold run, but this one is already fresh.
        (evict_from_page_cache if cold else keep_in_page_cache)(headrace.open(source).files)
    return headrace.bench(source, mpi=False, **options)
