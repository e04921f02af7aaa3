"""What `headrace.tune` returns."""

from dataclasses import dataclass
from typing import Any

from headrace.tuning.comparison import Cache, Comparison, Omission, Trial
from headrace.units import describe_ratio


@dataclass(frozen=True)
class Machine:
    processor: str
    cores: int
    memory_bytes: int
    system: str
    scratch: str
    """The folder in which the trials were written."""
    file_system: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Subject:
    """What was tuned, and how every trial read it."""

    source: str
    values: str | None
    """Of a workload: "random" or "skewed"."""
    source_rows: int
    sample_rows: int
    columns: int
    columns_read: int
    batch_size: int
    shuffle: bool | str
    step_threads: int | str
    checksum: str
    """Of the sample's rows in order. Every trial gave it."""


@dataclass(frozen=True)
class Budget:
    seconds: float
    seconds_used: float
    disk_bytes: int
    disk_bytes_used: int


@dataclass(frozen=True)
class Recommendation:
    trial: Trial
    baseline: Trial
    """Timed beside `trial`. They are the same if nothing was faster by more than the noise."""
    convert_options: dict[str, Any] | None
    """For `headrace.convert`. None if the files are best left as they are."""
    convert_command: str | None
    datagen_command: str | None
    """For a workload: writes it in this layout to begin with."""
    loader_options: dict[str, Any]
    loader_call: str

    def describe_gain(self) -> str | None:
        """None if the baseline is what is recommended."""
        parts = [
            f"within the noise {cache}"
            if effect.verdict == "noise"
            else f"{describe_ratio(effect.ratio)} as fast {cache}"
            for cache, measurement in self.trial.caches.items()
            if (effect := measurement.throughput)
        ]
        return ", and ".join(parts) or None


@dataclass(frozen=True)
class Tuning:
    started: str
    subject: Subject
    machine: Machine
    caches: list[Cache]
    repeats: int
    budget: Budget
    comparisons: list[Comparison]
    left_out: list[Omission]
    notes: list[str]
    """What to bear in mind when reading the figures."""
    recommendation: Recommendation
    reports: list[str]
    """The files that were written."""
