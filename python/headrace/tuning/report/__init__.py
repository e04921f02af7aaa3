"""Writes a tuning run as a page for people, JSON for programs and CSV for spreadsheets."""

from pathlib import Path

from headrace.errors import storage_errors
from headrace.json_results import to_json
from headrace.local_files import write_whole
from headrace.tuning.report.page import as_html
from headrace.tuning.report.spreadsheet import as_csv
from headrace.tuning.result import Tuning

REPORT_NAMES = ("tune.html", "tune.json", "tune.csv")


def write_reports(tuning: Tuning, folder: Path) -> None:
    # The byte order mark is what makes Excel read UTF-8.
    texts = (as_html(tuning), to_json(tuning) + "\n", "\N{BYTE ORDER MARK}" + as_csv(tuning))
    with storage_errors(folder, "make the folder"):
        folder.mkdir(parents=True, exist_ok=True)
    for name, text in zip(REPORT_NAMES, texts, strict=True):
        write_whole(folder / name, text.encode(errors="backslashreplace"))
