"""The `projection` case of bench/dedup.py: scales each stage's measured time to 8 TB and 100 TB.

It is arithmetic, and no run of that size. Each stage is taken to be linear in the data, and to be shared
evenly by as many workers as it has units.
"""

import math
from collections.abc import Mapping
from typing import Any

from bench import markdown
from headrace._core import KEYED_ID_BYTES
from headrace.deduplication import confirming, matching
from headrace.deduplication.budget import Budget

# This takes a few gigabytes through every stage, and clusters out of core.
SHUFFLE_BYTES = "1MB"
_WORKERS = (300, 1200)
_FILE_BYTES = 8e12 / 2400
_BLOCK_DOCUMENTS = 1 << 17


def project(report: Mapping[str, Any], input_bytes: int) -> str:
    """`report` is that of a run with one worker."""
    stages = {stage["name"]: stage for stage in report["stages"]}
    columns = [_project(stages, report, size / input_bytes, size) for size in (8e12, 100e12)]
    return markdown.table(
        ["Projected", "8 TB", "100 TB"], [[name, *(c[name] for c in columns)] for name in columns[0]]
    )


def _project(
    stages: Mapping[str, Any], report: Mapping[str, Any], scale: float, size: float
) -> dict[str, str]:
    documents, bands, load = (
        report["documents"] * scale,
        report["settings"]["bands"],
        Budget.of(None, None).most_load,
    )
    files = round(size / _FILE_BYTES)
    blocks = files * math.ceil(documents / files / _BLOCK_DOCUMENTS)
    parts = min(math.ceil(documents * KEYED_ID_BYTES / load), matching._MOST_PARTS)
    member_units = math.ceil(stages["gather"]["written_bytes"] * scale / load)
    confirm_units = min(member_units * confirming._CONFIRM_GROWTH, confirming._MOST_PARTS)
    units = {
        "sign": files,
        "merge": bands * parts,
        "match": bands * parts,
        "cluster": 1,
        "gather": member_units,
        "confirm": confirm_units,
        "route": confirm_units // confirming._CONFIRMS_PER_ROUTE,
        "write": files,
    }
    seconds = {name: stage["units"] * stage["mean_seconds"] * scale for name, stage in stages.items()}
    scratch = sum(stage["written_bytes"] for name, stage in stages.items() if name != "write") * scale

    def minutes(workers: int, *names: str) -> str:
        return f"{sum(seconds[name] / min(workers, units[name]) for name in names) / 60:,.1f}"

    return {
        "Documents, billions": f"{documents / 1e9:.1f}",
        "Input files": f"{files:,}",
        "Scratch, TB": f"{scratch / 1e12:.1f}",
        "Core-hours": f"{sum(seconds.values()) / 3600:,.0f}",
        "Matching: units": f"{2 * bands * parts:,}",
        "Matching: ranged reads, for any K": f"{bands * (blocks + parts * parts):,}",
        "datatrove's matching: opens at K = 1,204": f"{1204 * files:,}",
        **{f"Matching: minutes at K = {count:,}": minutes(count, "merge", "match") for count in _WORKERS},
        "`cluster`: minutes, on one worker": minutes(1, "cluster"),
        **{f"All stages: minutes at K = {count:,}": minutes(count, *units) for count in _WORKERS},
    }
