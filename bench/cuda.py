"""How fast batches reach a GPU, and what they add to a training step.

Run it on a machine with a GPU, as `python -m bench.cuda`. It needs torch, and JAX with its CUDA plugin.
"""

import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

import headrace
from bench.markdown import table
from headrace.benchmark.page_cache import load_into_page_cache

# Each column's shape in a batch, its type, and how many such columns there are.
CASES = {
    "3 of 32 x 2048 int32": ((32, 2048), "int32", 3),
    "40 of 12288 int32": ((12288,), "int32", 40),
    "256 x 3 x 224 x 224 uint8": ((256, 3, 224, 224), "uint8", 1),
}
# The layers of a step and their width: one bound by the GPU, and one by the thread that launches kernels.
STEPS = {"large kernels": (30, 4096), "small kernels": (500, 64)}
DATA_BYTES = 1 << 30
SECONDS = 0.25
ROUNDS = 5
# More than any source holds ready.
WARM_UP_BATCHES = 24
NO_DATA, LIMIT = "no data", "one pinned block, again and again"

Tensors = Mapping[str, Any]
Step = Callable[[], object]


@dataclass
class Slices:
    """The least work that a peer can be given: whole batches, from arrays in memory."""

    columns: Mapping[str, Any]
    rows: int
    batches: int

    def __len__(self) -> int:
        return 100_000 * self.batches

    def __getitem__(self, index: int) -> Tensors:
        start = index % self.batches * self.rows
        return {name: array[start : start + self.rows] for name, array in self.columns.items()}

    @property
    def batch_bytes(self) -> int:
        return sum(array.nbytes for array in self[0].values())


def write_case(case: str, folder: Path) -> Slices:
    shape, dtype, width = CASES[case]
    count, rows = DATA_BYTES // (int(np.prod(shape)) * np.dtype(dtype).itemsize * width), shape[0]
    random = np.random.default_rng(0)
    columns = {f"c{n}": random.integers(0, 256, (count * rows, *shape[1:]), dtype) for n in range(width)}
    with headrace.Writer(folder, format="arrow", block_rows=rows) as writer:
        writer.write(columns)
    load_into_page_cache(writer.files)
    return Slices(columns, rows, count)


def moved(batches: Iterable[Tensors]) -> Iterator[Tensors]:
    for batch in batches:
        yield {name: tensor.to("cuda", non_blocking=True) for name, tensor in batch.items()}


def moved_ahead(batches: Iterable[Tensors]) -> Iterator[Tensors]:
    """The usual prefetcher, which copies the next batch on a stream of its own."""
    side, main, arriving = torch.cuda.Stream(), torch.cuda.current_stream(), moved(batches)
    upcoming = next(arriving)
    while True:
        main.wait_stream(side)
        batch = upcoming
        for tensor in batch.values():
            tensor.record_stream(main)
        with torch.cuda.stream(side):
            upcoming = next(arriving)
        yield batch


class Torch:
    def sources(self, folder: Path, slices: Slices) -> Iterator[tuple[str, Iterable[Tensors]]]:
        pinned = torch.empty(slices.batch_bytes, dtype=torch.uint8, pin_memory=True)
        yield LIMIT, moved(itertools.repeat({"block": pinned}))
        options: dict[str, Any] = {"epochs": None, "output": "torch"}
        yield 'Headrace, `device="cuda"`', headrace.Loader(folder, slices.rows, device="cuda", **options)
        yield "Headrace, moved in the loop", moved(headrace.Loader(folder, slices.rows, **options))
        for workers, (name, move) in itertools.product((0, 4, 8), [("", moved), (", ahead", moved_ahead)]):
            loader = DataLoader(slices, batch_size=None, num_workers=workers, pin_memory=True)
            yield f"`DataLoader`, {workers} workers{name}", move(loader)

    def step(self, layers: int, width: int) -> Step:
        """It reads its loss back, as a loop that logs does, so nothing hides behind the queue of kernels."""
        weights = torch.eye(width, dtype=torch.bfloat16, device="cuda")

        def run() -> object:
            hidden = weights
            for _ in range(layers):
                hidden = hidden @ weights
            return hidden[0, 0].item()

        return run

    def wait_for(self, _batch: Tensors) -> None:
        """A step's kernels queue behind the copies, and `finish` waits for the rest."""

    def finish(self) -> None:
        torch.cuda.synchronize()

    def to_host(self, array: Any) -> Any:
        return array.cpu().numpy()


class Jax:
    def __init__(self) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        self._jax = jax

    def sources(self, folder: Path, slices: Slices) -> Iterator[tuple[str, Iterable[Tensors]]]:
        gpu = self._jax.devices("gpu")[0]
        yield (
            'Headrace, `output="jax"`',
            headrace.Loader(folder, slices.rows, epochs=None, output="jax", device=gpu),
        )
        yield "`device_put` in the loop", (self._jax.device_put(slices[n], gpu) for n in itertools.count())

    def step(self, layers: int, width: int) -> Step:
        weights = self._jax.numpy.eye(width, dtype="bfloat16")

        def chain(weights: Any) -> Any:
            return self._jax.lax.fori_loop(0, layers, lambda _, hidden: hidden @ weights, weights).max()

        compiled = self._jax.jit(chain)
        return lambda: compiled(weights).item()

    def wait_for(self, batch: Tensors) -> None:
        """As a step that took the batch would."""
        self._jax.block_until_ready(list(batch.values()))

    def finish(self) -> None:
        """Every batch has been waited for."""

    def to_host(self, array: Any) -> Any:
        return np.asarray(array)


def milliseconds_each(framework: Torch | Jax, batches: Iterator[Tensors], step: Step) -> float:
    for batch in itertools.islice(batches, WARM_UP_BATCHES):
        framework.wait_for(batch)
    step()
    framework.finish()
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        framework.wait_for(next(batches))
        step()
        count += 1
    framework.finish()
    return (time.perf_counter() - start) / count * 1e3


def measure(framework: Torch | Jax, folder: Path, slices: Slices) -> Iterator[list[str]]:
    sources: dict[str, Iterator[Tensors]] = {NO_DATA: itertools.repeat({})}
    sources |= {name: iter(source) for name, source in framework.sources(folder, slices)}
    for name in sources.keys() - {NO_DATA, LIMIT}:
        for index, batch in enumerate(itertools.islice(sources[name], WARM_UP_BATCHES)):
            assert all(
                np.array_equal(framework.to_host(batch[key]), rows) for key, rows in slices[index].items()
            )
    steps = [lambda: None, *itertools.starmap(framework.step, STEPS.values())]
    rounds = [
        {
            name: [milliseconds_each(framework, batches, step) for step in steps]
            for name, batches in sources.items()
        }
        for _ in range(ROUNDS)
    ]
    for name in sources:
        alone, *stepping = map(statistics.median, zip(*(times[name] for times in rounds), strict=True))
        rate = "" if name == NO_DATA else f"{slices.batch_bytes / alone / 1e6:.1f}"
        yield [name, rate, *(f"{milliseconds:.2f}" for milliseconds in stepping)]


def main() -> None:
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    with tempfile.TemporaryDirectory() as scratch:
        cases = {case: write_case(case, Path(scratch, case)) for case in CASES}
        # JAX comes last, since a process that has started it should not fork.
        for framework in (Torch, Jax):
            rows = [
                [case, *row]
                for case, slices in cases.items()
                for row in measure(framework(), Path(scratch, case), slices)
            ]
            print(
                table(["Batch", "Source", "GB/s", *(f"ms a step of {name}" for name in STEPS)], rows),
                flush=True,
            )


if __name__ == "__main__":
    main()
