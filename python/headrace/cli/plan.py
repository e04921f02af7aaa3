"""Work out what a cluster downloads, caches and mixes, without reading the data.

Give a dataset, or describe one with --shards, --rows-per-shard and --shard-size.
With --proportions or --batching, each SRC is a stream of a mix.

examples:
  headrace plan s3://corpus/train --nodes 4 --devices 8 --batch-size 4
  headrace plan web/ code/ --proportions 0.7,0.3 --batching device_per_stream --nodes 4 --devices 8
  headrace plan --shards 125000 --rows-per-shard 8000 --shard-size 64MB --nodes 64 --devices 8
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import get_args

from headrace.cli.keywords import keywords_of, part
from headrace.cli.open_options import OPEN_KEYWORDS
from headrace.cli.outcome import Outcome
from headrace.cli.source_options import (
    SHUFFLES,
    add_columns,
    add_source,
    with_source,
)
from headrace.cli.tables import labelled
from headrace.commands.plan import Plan, Shards, plan
from headrace.errors import UsageError
from headrace.order import Batching, LastBatch
from headrace.stream import Sources, Stream
from headrace.units import describe_count, describe_size

_SOURCE_OPTIONS = ("proportions", "shards", "rows_per_shard", "shard_size", "block_rows")


def proportions(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser, is_required=False)
    add_columns(parser)
    add = parser.add_argument
    add("--nodes", type=int, metavar="N", help="machines (default: 1)")
    add("--devices", type=int, metavar="D", help="processes on each (default: 1)")
    add(
        "--replicas",
        type=int,
        metavar="R",
        help="neighbouring processes that share their batches (default: 1)",
    )
    add("--batch-size", type=int, metavar="ROWS", help="of one rank (default: 1)")
    add("--global-batch-size", type=int, metavar="ROWS", help="for gradient accumulation")
    add("--lanes", type=int, metavar="N", help="parts of the data that a global batch draws on")
    add("--batching", choices=get_args(Batching), help="how streams share batches (default: random)")
    add("--proportions", type=proportions, metavar="A,B", help="the share of each SRC")
    add("--last-batch", choices=get_args(LastBatch), help="default: short")
    add("--shuffle", choices=SHUFFLES, default="rows", help="default: rows")
    add("--shuffle-window", type=int, metavar="ROWS", help="rows that a lane shuffles together")
    add("--seed", type=int, metavar="N", help="of the shuffle (default: 0)")
    add = parser.add_argument_group("a dataset that is only described").add_argument
    add("--shards", type=int, metavar="N", help="how many files it has")
    add("--rows-per-shard", type=int, metavar="ROWS", help="the rows of each")
    add("--shard-size", metavar="SIZE", help="such as 64MB")
    add("--block-rows", type=int, metavar="ROWS", help="of a row group (default: a shard is read whole)")


def run(arguments: Namespace) -> Outcome:
    _, keywords = part(keywords_of(arguments), _SOURCE_OPTIONS)
    keywords |= {"source": _source(arguments), "shuffle": SHUFFLES[arguments.shuffle]}
    if keywords["source"] != arguments.source and keywords.keys() & OPEN_KEYWORDS:
        raise UsageError("options that describe files need SRC, without --proportions or --batching")
    result = plan(**with_source(keywords))
    return Outcome(result, _lines(result))


def _source(arguments: Namespace) -> Sources | Shards:
    sources: list[str] = arguments.source
    description = (arguments.shards, arguments.rows_per_shard, arguments.shard_size)
    if any((value is None) != bool(sources) for value in description):
        raise UsageError("give either SRC, or all of --shards, --rows-per-shard and --shard-size")
    shares = arguments.proportions or [None] * len(sources)
    if len(shares) != len(sources):
        raise UsageError(
            f"--proportions needs one number for each SRC, and has {len(shares)} for {len(sources)}"
        )
    if not sources:
        return Shards(*description, arguments.block_rows)
    if arguments.block_rows is not None:
        raise UsageError("--block-rows describes a dataset, and cannot be given with SRC")
    if arguments.proportions is None and arguments.batching is None:
        return sources
    return [Stream(source, proportion=share) for source, share in zip(sources, shares, strict=True)]


def _lines(result: Plan) -> Iterator[str]:
    least, most = describe_size(min(result.node_bytes)), describe_size(max(result.node_bytes))
    by_stream = f" ({' + '.join(f'{count:,}' for count in result.stream_rows)})" * (
        len(result.stream_rows) > 1
    )
    rows = "about " * result.is_estimate + describe_count(sum(result.stream_rows), "row")
    window = f"; windows of {describe_count(result.shuffle_window, 'row')}" if result.shuffle_window else ""
    return labelled(
        {
            "cluster": f"{describe_count(result.nodes, 'node')}, {describe_count(result.ranks, 'rank')}",
            "data": f"{describe_count(result.shards, 'shard')}, {describe_size(result.data_bytes)} an epoch",
            "epoch": f"{rows}{by_stream} in "
            f"{describe_count(result.steps, 'step')} of {result.global_batch_size:,}, "
            f"over {describe_count(result.lanes, 'lane')}",
            "downloads": f"{least if least == most else f'{least} to {most}'} a node; "
            f"{result.duplication:.3f} times the data in all",
            "cache": f"at least {describe_size(result.least_cache_bytes)} a node; "
            f"{describe_size(result.warm_cache_bytes)} keeps a whole epoch",
            "shuffle": f"{result.shards_per_batch:,.1f} distinct shards in a global batch, "
            f"where a full shuffle gives {result.ideal_shards_per_batch:,.1f}{window}",
        }
    )
