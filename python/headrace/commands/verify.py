"""Checks every byte of a dataset."""

import os
import time
from dataclasses import dataclass

from headrace import _core, arguments
from headrace.commands import Progress
from headrace.dataset import Dataset, Source, as_dataset
from headrace.errors import Error
from headrace.locations import Filesystem, locate


@dataclass(frozen=True)
class Finding:
    """A file's first fault."""

    file: str
    place: str
    """Such as "row group 3: column 'price'". Empty if the fault is the whole file's."""
    cause: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.file, self.place, self.cause)))


@dataclass(frozen=True)
class Verification:
    ok: bool
    files: int
    rows: int
    """In the good files."""
    stored_bytes: int
    """Of the good files."""
    seconds: float
    findings: list[Finding]
    """One for each bad file, sorted by path."""


def verify(
    source: Source | Dataset,
    *,
    split: str | None = None,
    format: str | None = None,
    filesystem: Filesystem = None,
    progress: Progress | None = None,
) -> Verification:
    """Decodes everything, checking page checksums and UTF-8. Bad files are findings, and raise nothing.

    Of an open dataset it checks the selected columns, in the whole files that it was cut from.
    """
    start = time.perf_counter()
    dataset, findings = _open_good_files(source, split, format, filesystem, progress)
    files, rows, stored_bytes = len(findings), 0, 0
    if dataset is not None:
        checked = _core.verify(dataset.native, progress)
        files += len(dataset.files)
        rows, stored_bytes = checked["rows"], checked["stored_bytes"]
        findings += [Finding(**finding) for finding in checked["findings"]]
    return Verification(
        ok=not findings,
        files=files,
        rows=rows,
        stored_bytes=stored_bytes,
        seconds=time.perf_counter() - start,
        findings=sorted(findings, key=lambda finding: finding.file),
    )


def _open_good_files(
    source: Source | Dataset,
    split: str | None,
    format: str | None,
    filesystem: Filesystem,
    progress: Progress | None,
) -> tuple[Dataset | None, list[Finding]]:
    if isinstance(source, Dataset):
        return as_dataset(source, split=split, format=format, filesystem=filesystem), []
    locations = locate(source, filesystem)
    try:
        # What is checked is the store's bytes, not a copy of them.
        return as_dataset(locations, split=split, format=format, cache=False), []
    except Error:
        good_files, findings = _core.triage(
            *locations,
            None if split is None else arguments.encoded_name("split", split),
            None if format is None else arguments.encoded_name("format", format),
            progress,
        )
        if not findings:
            raise
    locations = locations._replace(names=[os.fsencode(file) for file in good_files])
    dataset = as_dataset(locations, format=format, cache=False) if good_files else None
    return dataset, [Finding(**finding) for finding in findings]
