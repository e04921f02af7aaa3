"""Writes a tuning run as a page for people, JSON for programs and CSV for spreadsheets."""

from pathlib import Path

from headrace.tuning.report.page import as_html
from headrace.tuning.report.spreadsheet import as_csv
from headrace.tuning.result import Tuning

REPORT_NAMES = ("tune.html", "tune.json", "tune.csv")


def write_reports(tuning: Tuning, folder: Path) -> None:
    from headrace.cli.outcome import to_json

    # The byte order mark is what makes Excel read UTF-8.
    texts = (as_html(tuning), to_json(tuning) + "\n", "\N{BYTE ORDER MARK}" + as_csv(tuning))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in zip(REPORT_NAMES, texts, strict=True):
        draft = folder / f".{name}.draft"
        try:
            draft.write_bytes(text.encode(errors="backslashreplace"))
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)
