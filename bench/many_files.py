"""Counts what matching costs in file operations as workers are added, beside datatrove.

This is the case of 8 TB in T files on K workers, scaled down in bytes alone. Each worker is a process that
takes its share of the units of `merge` or `match`, two at a time, with at most 256 files open. strace counts
from outside. Every K must write the same scratch files, and the job must then remove the planted copies.

All of datatrove's K workers would take hours, so three of them are traced and the counts are scaled to K.
They read signature files in its format, with as many documents. bench/dedup-requirements.txt lists the peer.
"""

import argparse
import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import headrace
from bench import markdown
from bench.tracing import count_operations

DOCUMENTS, WORDS, COPY_EVERY = 240_000, 12, 5
BANDS, OPEN_FILES, AT_ONCE = 14, 256, 2
# This cuts a band into about 90 parts, as 8 TB has with 2 GB of memory.
SHUFFLE_BYTES = 50_000
STAGES = ("merge", "match")
_SAMPLED_RANKS = (1, 10, 20)


def write_input(folder: Path, files: int) -> None:
    words = np.random.default_rng(0).integers(1 << 40, size=(DOCUMENTS, WORDS))
    copies = np.arange(COPY_EVERY - 1, DOCUMENTS, COPY_EVERY)
    words[copies] = words[np.random.default_rng(1).permutation(copies) - 1]
    folder.mkdir(parents=True)
    for number, rows in enumerate(np.array_split(words, files)):
        lines = (json.dumps({"text": " ".join(f"{word:x}" for word in row)}) + "\n" for row in rows.tolist())
        (folder / f"{number:05}.jsonl").write_text("".join(lines))


def run_dedup(source: Path, out: Path, executor: str) -> headrace.DedupResult:
    unit_bytes = max(file.stat().st_size for file in source.iterdir())
    return headrace.dedup(source, out, executor=executor, unit_bytes=unit_bytes, shuffle_bytes=SHUFFLE_BYTES)


def run_workers(out: Path, workers: int) -> None:
    """Forked, to save a thousand imports. Each rebuilds the job for itself, and must find work."""
    import headrace.deduplication.job
    import headrace.jobs.worker

    for stage in STAGES:
        units = next(each.units for each in headrace.status(out).stages if each.name == stage)
        assert units is not None
        assert units >= workers, f"{stage} has only {units} units"
        for worker in range(workers + AT_ONCE):
            if worker >= AT_ONCE:
                assert os.wait()[1] == 0, "a worker failed, or had too little work"
            if worker < workers and os.fork() == 0:
                share = (units + worker) // workers
                os._exit(headrace.work(out, stage=stage, units=share).units != share)
        print(units)


def measure_ours(source: Path, signed: Path, out: Path, workers: int) -> tuple[dict[str, Counter[str]], str]:
    """Also gives a digest of what was written."""

    def kind_of(path: str) -> str | None:
        if path.startswith(str(source)) or (
            path.startswith(str(out)) and "/scratch/" in path[len(str(out)) :]
        ):
            return "data"
        return "records" if path.startswith(str(out)) else None

    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(signed, out, copy_function=os.link)
    command = [sys.executable, "-m", "bench.many_files", "--run-workers", out, "--workers", workers]
    counts, printed = count_operations(command, kind_of)
    counts["data"]["units"] = sum(map(int, printed.split()))
    written = sorted(
        file for stage in STAGES for file in out.glob(f"data/_headrace/work/stages/{stage}/scratch/*")
    )
    return counts, hashlib.sha256(b"".join(file.read_bytes() for file in written)).hexdigest()


def write_datatrove_band(folder: Path, files: int) -> None:
    """The first band's, which is all that its first workers read."""
    random, rows = np.random.default_rng(0), DOCUMENTS // files
    (folder / "bucket_000").mkdir(parents=True)
    for number in range(files):
        records = np.zeros(rows, [("hashes", "<u8", 8), ("document", "<u4")])
        records["hashes"] = np.sort(random.integers((1 << 61) - 1, size=(rows, 8)), axis=0)
        records["document"] = random.permutation(rows)
        records.tofile(folder / f"bucket_000/{number:05}.minhash.sig")


def datatrove_command(python: str, signatures: Path, workers: int) -> list[str]:
    arguments = (signatures, signatures.with_name("pairs"), workers, *_SAMPLED_RANKS)
    return [python, "-m", "bench.peers.datatrove_matching", *map(str, arguments)]


def limit_open_files(count: int | None) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (count or most, most))


def our_rows(folder: Path, files: int, worker_counts: list[int], finishes: bool) -> Iterator[list[str]]:
    source, signed, out = folder / "input", folder / "signed", folder / "out"
    limit_open_files(OPEN_FILES)
    if not signed.exists():
        write_input(source, files)
        run_dedup(source, signed, "external")
        assert headrace.work(signed, stage="sign").units > 0.99 * files
    for workers in worker_counts:
        counts, digest = measure_ours(source, signed, out, workers)
        if not (first := folder / "digest").exists():
            first.write_text(digest)
        assert digest == first.read_text(), "other workers wrote other bytes"
        data, records = counts["data"], counts["records"]
        figures = (
            data["units"],
            data["opens"],
            data["reads"],
            data["bytes"],
            records["opens"],
            records["listed bytes"],
        )
        yield [f"{figure:,}" for figure in (files, workers, *figures)]
    if finishes:
        assert run_dedup(source, out, "local").duplicates == DOCUMENTS // COPY_EVERY


def datatrove_rows(folder: Path, files: int, worker_counts: list[int], python: str) -> Iterator[list[str]]:
    signatures = folder / "datatrove"
    if not signatures.exists():
        write_datatrove_band(signatures, files)
    limit_open_files(OPEN_FILES)
    limited = subprocess.run(
        datatrove_command(python, signatures, 22 * BANDS), capture_output=True, check=False
    )
    verdict = "fails" if b"Too many open files" in limited.stderr else "runs"
    limit_open_files(None)
    for wanted in worker_counts:
        workers = -(-wanted // BANDS) * BANDS
        command = datatrove_command(python, signatures, workers)
        counts, version = count_operations(command, lambda path: "data" if path.endswith(".sig") else None)
        figures = [
            counts["data"][name] * workers // len(_SAMPLED_RANKS) for name in ("opens", "reads", "bytes")
        ]
        yield [version.strip(), *(f"{figure:,}" for figure in (files, workers, *figures)), verdict]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--files", type=int, nargs="+", default=[1200, 2400], help="each T")
    add("--workers", type=int, nargs="*", default=[300, 600, 1200], help="each K")
    add("--peers", metavar="PYTHON", help="an interpreter that has datatrove")
    add("--only-peers", action="store_true")
    add("--unfinished", action="store_true", help="stop after matching")
    add(
        "--keep", type=Path, metavar="FOLDER", help="keep the input and the signatures here, for the next run"
    )
    add("--run-workers", type=Path, metavar="OUT", help="what strace runs")
    arguments = parser.parse_args()
    if arguments.run_workers:
        run_workers(arguments.run_workers, *arguments.workers)
        return
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as temporary:
        for files in arguments.files:
            folder = (arguments.keep or Path(temporary)).resolve() / str(files)
            if not arguments.only_peers:
                ours += list(our_rows(folder, files, arguments.workers, not arguments.unfinished))
            if arguments.peers:
                theirs += list(datatrove_rows(folder, files, arguments.workers, arguments.peers))
    print(
        markdown.table(["T", "K", "Units", "Opens", "Reads", "Bytes", "Record opens", "Listed bytes"], ours)
    )
    print()
    print(
        markdown.table(["datatrove", "T", "K", "Opens", "Reads", "Bytes", f"With {OPEN_FILES} files"], theirs)
    )


if __name__ == "__main__":
    main()
