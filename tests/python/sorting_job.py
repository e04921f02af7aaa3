"""A small job of several stages: it sorts random keys by scattering them into buckets."""

import json
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from headrace.jobs.plan import Plan
from headrace.jobs.runner import run_job
from headrace.jobs.scratch import Section
from headrace.jobs.stage import Stage, Task
from headrace.jobs.store_choice import open_store
from headrace.writing.settings import WriteSettings
from headrace.writing.shard import ShardFile

SCHEMA = pa.schema([("key", pa.uint32())])


@dataclass(frozen=True)
class Sorting:
    parts: int = 3
    buckets: int = 2
    rows: int = 3000

    def stages(self):
        return [
            Stage(
                "scatter", lambda _: [Task(self.rows, seed, 10) for seed in range(self.parts)], self.scatter
            ),
            Stage("skipped", lambda _: [], self.scatter),
            Stage("sort", self.split_keys, self.sort, weight=2),
        ]

    def keys(self, seed):
        return np.random.default_rng(seed).integers(0, 1 << 20, self.rows, np.uint32)

    def scatter(self, unit):
        keys = self.keys(unit.details)
        buckets = keys * self.buckets >> 20
        with unit.create_scratch() as file:
            offsets = [file.write(keys[buckets == bucket]) for bucket in range(self.buckets)]
        unit.file_beside(f"least/{unit.index}.txt").write_text(str(keys.min()))
        return [Section(file.name, start, stop - start) for start, stop in pairwise([*offsets, file.size])]

    def split_keys(self, results):
        buckets = zip(*results["scatter"].results, strict=True)
        return [Task(sum(size for _, _, size in sections), sections) for sections in buckets]

    def sort(self, unit):
        keys = np.sort(unit.scratch.read(unit.details).view(np.uint32))
        with ShardFile(unit.next_shard(), SCHEMA, WriteSettings("parquet")) as shard:
            shard.write(pa.record_batch([keys], SCHEMA))
            unit.describe(shard.commit())
        unit.rows = len(keys)

    def conclude(self, results):
        costs = {
            name: [asdict(cost) | {"seconds": 0} for cost in each.costs] for name, each in results.items()
        }
        return {"report.json": json.dumps(costs).encode()}

    def expected(self):
        return np.sort(np.concatenate([self.keys(seed) for seed in range(self.parts)])).tolist()

    def run(self, out, filesystem=None, **options):
        settings = {"parts": self.parts, "rows": self.rows}
        beside = ["least", "report.json"]
        plan = Plan("sort", ".parquet", settings, beside=beside, scratch_settings={"buckets": self.buckets})
        return run_job(self, plan, open_store(out, filesystem), **options)
