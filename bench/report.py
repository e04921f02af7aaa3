"""The comparison of readers, as Markdown and as JSON."""

import json
from dataclasses import asdict

from bench import machine, markdown
from bench.job import Reader
from bench.measure import Result
from bench.timing import Metric
from bench.warming import Pages

_METRIC_NAMES = {Metric.CPU: "CPU time", Metric.WALL: "wall time"}


def as_markdown(results: list[Result], pages: Pages) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions().items())
    legend = (
        "Medians, ± half the range. GB/s in CPU time is per CPU-second of the whole process. "
        f"The page cache held {pages.value} pages."
    )
    return "\n\n".join(
        [_readers_table(results), _targets_table(results), legend, machine.hardware(), versions]
    )


def as_json(results: list[Result], pages: Pages) -> str:
    cases = {
        result.case.name: {
            "credited_bytes": result.credited_bytes,
            "samples": {reader.name: list(map(asdict, runs)) for reader, runs in result.samples.items()},
            "verdicts": [
                {
                    "metric": verdict.metric.value,
                    "ours": verdict.ours.name,
                    "best_peer": verdict.best_peer.name,
                    "ratio": verdict.ratio,
                    "target": verdict.target,
                    "met": verdict.met,
                }
                for verdict in result.verdicts()
            ],
        }
        for result in results
    }
    return json.dumps(
        {
            "hardware": machine.hardware(),
            "versions": machine.versions(),
            "pages": pages.value,
            "cases": cases,
        },
        indent=2,
    )


def _readers_table(results: list[Result]) -> str:
    rows = [
        [result.case.name, reader.name, *(_figure(result, reader, metric) for metric in _METRIC_NAMES)]
        for result in results
        for reader in result.samples
    ]
    return markdown.table(["Case", "Reader", *(f"In {name}" for name in _METRIC_NAMES.values())], rows)


def _targets_table(results: list[Result]) -> str:
    rows = [
        [
            result.case.name,
            _METRIC_NAMES[verdict.metric],
            verdict.ours.settings,
            _figure(result, verdict.ours, verdict.metric),
            verdict.best_peer.name,
            _figure(result, verdict.best_peer, verdict.metric),
            f"{verdict.ratio:.2f}x",
            f"{verdict.target:g}x",
            markdown.met_or_missed(verdict.met),
        ]
        for result in results
        for verdict in result.verdicts()
    ]
    return markdown.table(
        ["Case", "In", "Headrace", "Figure", "Best peer", "Its figure", "Ratio", "Target", "Result"], rows
    )


def _figure(result: Result, reader: Reader, metric: Metric) -> str:
    seconds, median = result.seconds(reader, metric), result.median_seconds(reader, metric)
    spread = f"±{(max(seconds) - min(seconds)) / 2 / median:.0%}" if len(seconds) > 1 else "(1 pass)"
    if result.case.first_batch_only:
        return f"{median * 1e3:.1f} ms {spread}"
    return f"{result.credited_bytes / median / 1e9:.2f} GB/s {spread}"
