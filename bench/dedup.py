"""Times `headrace dedup` from the start of its process until its output is on storage, and checks the output.

Cases: `formats` (real text in each format), `cores` (one against all), `short` (50 million short documents
within 1 GB, and a tenth of them), `accuracy` (against exact Jaccard similarities), `peers` (beside datatrove
and pipelines on other MinHash libraries) and `projection` (to 8 TB and 100 TB).
"""

import json
import logging
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench import dedup_accuracy, dedup_data, dedup_peers, dedup_projection, machine, markdown
from bench.arguments import new_parser
from headrace.benchmark.page_cache import load_into_page_cache

_log = logging.getLogger(__name__)
_CHECKED_PAIRS = 300


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


def time_command(command: Sequence[str | Path], cores: int | None = None) -> Timing:
    """Of a process and its children, on the first `cores` of this one's."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    os.sync()
    start = time.perf_counter()
    # GNU time is small, whereas a child of this process would inherit its peak memory.
    timed = ["/usr/bin/time", "--format", "%U %S %M", "taskset", "--cpu-list", allowed, *command]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    user, system, peak = done.stderr.split()[-3:]
    return Timing(time.perf_counter() - start, float(user) + float(system), int(peak) << 10)


def time_dedup(source: Path, out: Path, *options: str, cores: int | None = None) -> Timing:
    shutil.rmtree(out, ignore_errors=True)
    load_into_page_cache(sorted(source.iterdir()))
    return time_command([sys.executable, "-m", "headrace", "dedup", source, out, *options], cores)


def median_of(timings: Sequence[Timing]) -> Timing:
    return Timing(
        statistics.median(each.wall_seconds for each in timings),
        statistics.median(each.cpu_seconds for each in timings),
        max(each.peak_bytes for each in timings),
    )


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def check_output(source: Path, out: Path) -> float:
    """Every row is written or recorded, and sampled removals resemble keepers. Returns the share removed."""
    removals = pq.read_table(out / "removed").to_pylist()
    removed = {(each["file"], each["row"]) for each in removals}
    assert not removed & {(each["keeper_file"], each["keeper_row"]) for each in removals}
    sample = random.Random(0).sample(removals, _CHECKED_PAIRS)
    texts = {(each[f"{side}file"], each[f"{side}row"]): "" for each in sample for side in ("", "keeper_")}

    expected, written, rows = headrace.Digest(), headrace.Digest(), 0
    for file in headrace.open(source).files:
        table = pa.Table.from_batches(headrace.open(file).batches())
        texts |= {(name, row): table["text"][row].as_py() for name, row in texts if name == file}
        for batch in table.filter([(file, row) not in removed for row in range(len(table))]).to_batches():
            expected.update(batch)
        rows += len(table)
    for batch in headrace.open(out).batches():
        written.update(batch)
    assert written.value == expected.value
    for each in sample:
        pair = texts[each["file"], each["row"]], texts[each["keeper_file"], each["keeper_row"]]
        assert dedup_accuracy.jaccard(*map(dedup_accuracy.shingles_of, pair)) >= dedup_accuracy.FAR
    return len(removed) / rows


def time_formats(options: Namespace, out: Path) -> str:
    plain_bytes = size_of(dedup_data.copies(options.corpus, options.data, options.gigabytes))
    rows = []
    for format in options.formats:
        source = dedup_data.copies(options.corpus, options.data, options.gigabytes, format)
        timing = median_of([time_dedup(source, out) for _ in range(options.repeats)])
        figures = [timing.wall_seconds, timing.cpu_seconds]
        rows.append(
            [
                format,
                f"{size_of(source) / 1e9:.2f}",
                f"{check_output(source, out):.1%}",
                *(f"{figure:.1f}" for figure in figures),
                f"{plain_bytes / 1e6 / timing.cpu_seconds:.0f}",
                f"{timing.peak_bytes / 1e6:.0f}",
            ]
        )
    header = [
        "Input and output",
        "GB",
        "Removed",
        "Seconds",
        "CPU seconds",
        "MB of JSONL per CPU-second",
        "Peak MB",
    ]
    return markdown.table(header, rows)


def time_cores(options: Namespace, out: Path) -> str:
    source = dedup_data.copies(options.corpus, options.data, options.gigabytes)
    counts = (1, len(os.sched_getaffinity(0)))
    rounds = [[time_dedup(source, out, cores=cores) for cores in counts] for _ in range(options.repeats)]
    check_output(source, out)
    timings = [median_of(each) for each in zip(*rounds, strict=True)]
    rows = [
        [
            str(cores),
            f"{each.wall_seconds:.2f}",
            f"{each.cpu_seconds:.2f}",
            f"{timings[0].wall_seconds / each.wall_seconds:.2f}",
        ]
        for cores, each in zip(counts, timings, strict=True)
    ]
    return markdown.table(["Cores", "Seconds", "CPU seconds", "Speed-up"], rows)


def time_short(options: Namespace, out: Path) -> str:
    rows = []
    for count in (options.documents // 10, options.documents):
        timing = time_dedup(dedup_data.short_documents(options.data, count), out, "--memory", "1GB")
        pages = -(-count // 3)
        assert json.loads((out / "summary.json").read_text())["cluster_sizes"] == [
            {"rows": pages, "clusters": 1}
        ]
        assert len(headrace.open(out, index=False)) == count - pages + 1
        figures = [timing.wall_seconds, timing.cpu_seconds]
        rows.append(
            [
                f"{count:,}",
                *(f"{figure:.1f}" for figure in figures),
                *(f"{figure / count * 1e6:.2f}" for figure in figures),
                f"{timing.peak_bytes / 1e6:.0f}",
            ]
        )
    header = ["Documents", "Seconds", "CPU seconds", "µs a document", "CPU µs a document", "Peak MB"]
    return markdown.table(header, rows)


def check_accuracy(options: Namespace, out: Path) -> str:
    files, runs = sorted(options.corpus.glob("*.jsonl")), {}
    for name, is_transitive in (("default", False), ("--transitive", True)):
        shutil.rmtree(out, ignore_errors=True)
        headrace.dedup(files, out, transitive=is_transitive)
        runs[name] = dedup_accuracy.keepers_in(out, files)
    rows = [
        [
            name,
            f"{each.removed:,} of {each.documents:,}",
            f"{each.close_pairs - each.close_pairs_whole:,} of {each.close_pairs:,}",
            f"{each.far_removals:,}",
            f"{each.least_similarity:.2f}",
        ]
        for name, each in dedup_accuracy.measure_accuracy(
            dedup_data.real_documents(options.corpus), runs
        ).items()
    ]
    header = [
        "Run",
        "Removed",
        "Pairs above 0.9 that lose a member",
        "Removed, under 0.5 with the keeper",
        "Least",
    ]
    return markdown.table(header, rows)


def time_peers(options: Namespace, out: Path) -> str:
    source = dedup_data.copies(options.corpus, options.data, options.gigabytes)
    timing = median_of([time_dedup(source, out) for _ in range(options.repeats)])
    size, share = size_of(source), check_output(source, out)
    shutil.rmtree(out)
    rate = size / timing.cpu_seconds
    ours = ["Headrace", f"{size / 1e6:,.0f}", f"{share:.1%}", f"{rate / 1e6:.3g}", ""]
    header = ["Pipeline", "Input, MB", "Removed", "MB per CPU-second", "Headrace's ratio"]
    return markdown.table(header, [ours, *dedup_peers.peer_rows(options.peers, source, rate, share)])


def project(options: Namespace, out: Path) -> str:
    source = dedup_data.copies(options.corpus, options.data, options.gigabytes)
    time_dedup(source, out, "--workers", "1", "--shuffle-bytes", dedup_projection.SHUFFLE_BYTES)
    return dedup_projection.project(json.loads((out / "report.json").read_text()), size_of(source))


CASES: dict[str, Callable[[Namespace, Path], str]] = {
    "formats": time_formats,
    "cores": time_cores,
    "short": time_short,
    "accuracy": check_accuracy,
    "peers": time_peers,
    "projection": project,
}


def main() -> None:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("corpus", type=Path, help="a folder of JSONL files of real text, with a `text` field")
    add("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help=", ".join(CASES))
    add("--formats", nargs="+", choices=dedup_data.FORMATS, default=list(dedup_data.FORMATS))
    add("--gigabytes", type=float, default=2, help="the least size of the copies (default: 2)")
    add("--documents", type=int, default=50_000_000, help="for `short` (default: 50 million)")
    add("--peers", default=sys.executable, metavar="PYTHON", help="one that has bench/dedup-requirements.txt")
    add("--out", type=Path, metavar="DIR", help="where to write, if not in --data")
    add("--repeats", type=int, default=3, metavar="N", help="timed runs (default: 3)")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    print(f"{machine.hardware()}\n")
    out, tables = (options.out or options.data) / "dedup-out", {}
    try:
        for name in options.cases:
            _log.info("measuring %s", name)
            tables[name] = CASES[name](options, out)
            print(f"{tables[name]}\n", flush=True)
    finally:
        shutil.rmtree(out, ignore_errors=True)
    if options.json:
        options.json.write_text(json.dumps(tables, indent=2))


if __name__ == "__main__":
    main()
