"""Checks every byte of a dataset."""

import time
from dataclasses import dataclass

from headrace import _core, arguments
from headrace.commands import Progress
from headrace.dataset import Dataset, Source, _absolute_path, as_dataset
from headrace.errors import Error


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
    progress: Progress | None = None,
) -> Verification:
    """Decodes everything, checking page checksums and UTF-8. Bad files are findings, and raise nothing.

    Of an open dataset it checks the selected columns, in the whole files that it was cut from.
    """
    start = time.perf_counter()
    dataset, findings = _open_good_files(source, split, format, progress)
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
    source: Source | Dataset, split: str | None, format: str | None, progress: Progress | None
) -> tuple[Dataset | None, list[Finding]]:
    try:
        return as_dataset(source, split=split, format=format), []
    except Error:
        if isinstance(source, Dataset):
            raise
        locations = source if isinstance(source, list | tuple) else [source]
        good_files, findings = _core.triage(
            [_absolute_path(location) for location in locations],
            None if split is None else arguments.encoded_name("split", split),
            None if format is None else arguments.encoded_name("format", format),
            progress,
        )
        if not findings:
            raise
    dataset = as_dataset(good_files, format=format) if good_files else None
    return dataset, [Finding(**finding) for finding in findings]
