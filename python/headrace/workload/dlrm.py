"""The DLRM workload of MLPerf Storage (https://github.com/mlcommons/storage), and its accelerators."""

from headrace.workload.description import Accelerator, Column, Workload

# One letter to a column.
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
)

ACCELERATORS = {
    accelerator.name: accelerator
    for accelerator in (
        Accelerator("b200", batch_size=12288, step_seconds=0.000375),
        Accelerator("gb200", batch_size=12288, step_seconds=0.00038),
        Accelerator("mi355", batch_size=18432, step_seconds=0.0005625),
        Accelerator("mi300x", batch_size=18432, step_seconds=0.00056),
    )
}
