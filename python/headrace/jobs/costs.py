"""What each stage of a job cost, for its report."""

from dataclasses import dataclass

from headrace.jobs.stage import Results


@dataclass(frozen=True)
class StageCost:
    """Of the units that were committed. It counts data: input, scratch and output, but no record."""

    name: str
    units: int
    mean_seconds: float
    slowest_seconds: float
    slowest_unit: int | None
    opens: int
    reads: int
    read_bytes: int
    written_files: int
    written_bytes: int


def stage_costs(results: Results) -> list[StageCost]:
    stages = []
    for name, result in results.items():
        seconds = [cost.seconds for cost in result.costs]
        counted = ("opens", "reads", "read_bytes", "written_files", "written_bytes")
        stages.append(
            StageCost(
                name=name,
                units=len(seconds),
                mean_seconds=round(sum(seconds) / max(len(seconds), 1), 6),
                slowest_seconds=round(max(seconds, default=0), 6),
                slowest_unit=seconds.index(max(seconds)) if seconds else None,
                **{field: sum(getattr(cost, field) for cost in result.costs) for field in counted},
            )
        )
    return stages
