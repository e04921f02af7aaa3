"""The webdataset library. Images stay encoded."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from bench.matrix.job import Job


def load(job: Job, shuffle: bool = False) -> Iterator[Any]:
    samples = import_module("webdataset").WebDataset(job.list_files(), shardshuffle=False)
    for batch in (samples.shuffle(1000) if shuffle else samples).listed(job.batch_rows):
        yield [{"cls": int(each["cls"]), "jpg": each["jpg"], "txt": each["txt"].decode()} for each in batch]


def write(job: Job) -> None:
    for number, part in enumerate(job.parts()):
        with import_module("webdataset").TarWriter(job.out_file(number)) as writer:
            for place, row in enumerate(job.rows_until_deadline(part)):
                writer.write({"__key__": f"{number}-{place}", **row})
        if job.is_late:
            return
