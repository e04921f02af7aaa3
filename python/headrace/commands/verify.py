"""Checks every byte of a dataset."""

import os
import time
from dataclasses import dataclass

from headrace import _core
from headrace.commands import Progress
from headrace.dataset import Dataset, Source, as_dataset, origin_of
from headrace.errors import Error
from headrace.locations import Filesystem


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

    Of an open dataset it checks the selected columns, in the whole files that it was cut from, but only a
    slice's own rows of files of records. `skip_bad` has no effect.
    """
    start = time.perf_counter()
    dataset, findings = _open_good_files(source, split, format, filesystem, progress)
    files, rows, stored_bytes = len(findings), 0, 0
    if dataset is not None:
        checked = _core.verify(dataset, progress)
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
) -> tuple[_core.Dataset | None, list[Finding]]:
    if isinstance(source, Dataset):
        as_dataset(source, split=split, format=format, filesystem=filesystem).require_no_steps()
        origin = source.origin
    else:
        # What is checked is the store's bytes, not a copy of them.
        origin = origin_of(source, split=split, format=format, filesystem=filesystem, cache=False)
    try:
        return _with_full_schema(source.stored if isinstance(source, Dataset) else origin.open()), []
    except Error:
        options = origin.format_options.native()
        good_files, findings = _core.triage(*origin.locations, origin.split, origin.format, options, progress)
        if not findings:
            raise
    locations = origin.locations._replace(names=[os.fsencode(file) for file in good_files])
    origin = origin._replace(locations=locations, split=None, index_choice=False)
    stored = _with_full_schema(origin.open()) if good_files else None
    return stored, [Finding(**finding) for finding in findings]


def _with_full_schema(stored: _core.Dataset) -> _core.Dataset:
    """A row is not bad for differing from a sample."""
    return stored.counted() if stored.has_sampled_schema else stored
