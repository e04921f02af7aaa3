"""Checks every byte of a dataset."""

import os
import time
from dataclasses import dataclass
from typing import Any

from headrace import _core
from headrace.commands import Progress
from headrace.dataset import Dataset, Source, as_dataset, origin_of
from headrace.errors import Error, UsageError
from headrace.format_options import format_options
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
    **options: Any,
) -> Verification:
    """Decodes everything, checking page checksums and UTF-8. Bad files are findings, and raise nothing.

    Of an open dataset it checks the selected columns, in the whole files that it was cut from, but only a
    slice's own rows of files of records. `skip_bad` has no effect. `options` are `schema`, and the others
    with which `headrace.open` describes the files.
    """
    start = time.perf_counter()
    dataset, findings = _open_good_files(source, split, format, filesystem, options, progress)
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
    options: dict[str, Any],
    progress: Progress | None,
) -> tuple[_core.Dataset | None, list[Finding]]:
    if isinstance(source, Dataset):
        as_dataset(source, split=split, format=format, filesystem=filesystem).require_no_steps()
        for name in options:
            raise UsageError(f"{name} cannot be given with an open dataset", "give it to headrace.open")
        origin = source.origin
    else:
        described = format_options(**options)
        # What is checked is the store's bytes, not a copy of them.
        origin = origin_of(
            source, split=split, format=described.settle_format(format), filesystem=filesystem, cache=False
        )
        origin = origin._replace(format_options=described)
    try:
        dataset = source if isinstance(source, Dataset) else Dataset(origin.open(), origin)
        # A row is not bad for differing from a sample.
        return dataset.with_full_schema().stored, []
    except Error:
        native = origin.format_options.native()
        good_files, findings = _core.triage(*origin.locations, origin.split, origin.format, native, progress)
        if not findings:
            raise
    locations = origin.locations._replace(names=[os.fsencode(file) for file in good_files])
    origin = origin._replace(locations=locations, split=None, index_choice=False)
    stored = Dataset(origin.open(), origin).with_full_schema().stored if good_files else None
    return stored, [Finding(**finding) for finding in findings]
