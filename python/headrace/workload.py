"""Benchmark workloads: the columns that a model's dataset has, and how training reads them."""

from dataclasses import dataclass

from headrace import arguments


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str
    """As NumPy names it."""
    read: bool
    """Whether training uses the column."""


@dataclass(frozen=True)
class Workload:
    name: str
    columns: tuple[Column, ...]
    batch_size: int

    @property
    def read_columns(self) -> list[str]:
        return [column.name for column in self.columns if column.read]


# The DLRM workload of MLPerf Storage (https://github.com/mlcommons/storage), one letter to a column.
_DTYPES = {"h": "float16", "f": "float32", "d": "float64", "b": "int8"}
_DLRM_DTYPES = (
    "hhddfhfbhbffdfbhfffhddddhffhhfdfdfhhdbbbhfhfdbdddffbbfffbfhfdhdbfhbfhfhfhffdhbfdbbffhbhbfbffhfddfhbh"
    "hdhfdhhfdfddbhhbbdfbhhbbbhbbfbhfdhhdhfddhfbbdfdfddbbbddffbfhfhfhdhdhfbdhbdbbbbhhbdddhdbbhfdbdfdffddh"
)
_DLRM_READ = {
    11, 17, 18, 20, 25, 31, 41, 43, 49, 53, 58, 59, 67, 68, 71, 74, 75, 88, 90, 91,
    92, 93, 94, 96, 97, 116, 117, 137, 141, 147, 154, 155, 158, 160, 162, 169, 180, 186, 189, 195,
}  # fmt: skip

DLRM = Workload(
    name="dlrm",
    columns=tuple(
        Column(f"feature_{index:03}", _DTYPES[letter], read=index in _DLRM_READ)
        for index, letter in enumerate(_DLRM_DTYPES)
    ),
    batch_size=12288,
)

WORKLOADS = {DLRM.name: DLRM}


def find_workload(name: str) -> Workload:
    return arguments.choice("workload", name, dict(WORKLOADS.items()))
