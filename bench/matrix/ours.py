"""Headrace, at its defaults. Each pass opens the files anew, and starts with an empty cache."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import headrace
from bench.matrix.job import HEAD_ROWS, LEAST_LABEL, Job, tokenizer_file


def _open(job: Job, index: Path | None = None) -> headrace.Dataset:
    # A sample's key is no column of the table.
    columns = job.table.column_names if job.cell.format.family == "webdataset" else None
    return headrace.open(job.url(job.source), columns=columns, cache=headrace.Cache(job.scratch), index=index)


def _index_of(job: Job) -> Path:
    """The first pass writes it, which is the one that is not timed."""
    path = Path(f"{job.source}.index")
    if not path.exists():
        headrace.index(job.source, out=path)
    return path


def load(job: Job, shuffle: bool = False, is_indexed: bool = False) -> Iterator[Any]:
    dataset = _open(job, _index_of(job) if is_indexed else None)
    with headrace.Loader(dataset, job.batch_rows, shuffle=shuffle) as loader:
        yield from loader


def scan(job: Job) -> Iterable[Any]:
    return _open(job).batches()


def where(job: Job) -> Iterable[Any]:
    return _open(job).where(f"label >= {LEAST_LABEL}").batches()


def item(job: Job) -> Iterator[Any]:
    dataset = _open(job)
    return ([dataset[row]] for [row] in job.picks().tolist())


def take(job: Job) -> Iterator[Any]:
    return map(_open(job).take, job.picks())


def length(job: Job) -> int:
    return len(_open(job))


def _writer(job: Job) -> headrace.Writer:
    written = job.written
    return headrace.Writer(
        job.url(job.out), format=written.family, codec=written.codec, max_rows=job.file_rows
    )


def write(job: Job) -> None:
    with _writer(job) as writer:
        writer.write(job.table)


def write_rows(job: Job) -> None:
    written, schema = job.written, job.table.schema
    with headrace.Writer(
        job.url(job.out), format=written.family, codec=written.codec, schema=schema
    ) as writer:
        for row in job.rows_until_deadline(job.table):
            writer.write(row)


def head(job: Job) -> Iterator[Any]:
    yield headrace.head(_open(job), HEAD_ROWS)


def inspect(job: Job) -> int:
    return headrace.inspect(_open(job)).rows


def verify(job: Job) -> int:
    return headrace.verify(_open(job)).rows


def index(job: Job) -> int:
    return headrace.index(job.url(job.source), out=job.scratch / "index").rows


def convert(job: Job) -> None:
    headrace.convert(_open(job), job.url(job.out), format=job.written.family, codec=job.written.codec)


def tokenize(job: Job) -> None:
    headrace.tokenize(_open(job), job.url(job.out), tokenizer=tokenizer_file(), eos=False)


def dedup(job: Job, exact: bool = False) -> None:
    headrace.dedup(_open(job), job.url(job.out), exact=exact)


def datagen(job: Job) -> int:
    files = job.cell.size.files
    return headrace.datagen("dlrm", job.url(job.out), files=files, rows_per_file=job.generated_rows).rows


def plan(job: Job) -> int:
    return sum(headrace.plan(_open(job), nodes=4, devices=8, batch_size=32).stream_rows)


def bench(job: Job) -> int:
    return headrace.bench(job.url(job.source), batch_size=job.batch_rows).rows


def _command(*arguments: str) -> str:
    program = Path(sys.executable).with_name("headrace")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout


def head_command(job: Job) -> int:
    return len(json.loads(_command("head", job.url(job.source), "--json")))


def inspect_command(job: Job) -> int:
    rows: int = json.loads(_command("inspect", job.url(job.source), "--json"))["rows"]
    return rows


def convert_command(job: Job) -> None:
    written = job.written
    _command(
        "convert", job.url(job.source), job.url(job.out), "--format", written.family, "--codec", written.codec
    )
