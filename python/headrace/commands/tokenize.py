"""Tokenizes a dataset ahead of time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace import arguments
from headrace.commands.convert import ConversionResult, Converter
from headrace.dataset import as_dataset
from headrace.errors import UsageError
from headrace.pack import Pack, choose_framing
from headrace.tokenizing.tokenizer import Tokenizer
from headrace.writing.settings import WriteSettings

if TYPE_CHECKING:
    import os
    from collections.abc import Iterable

    from headrace.commands import Progress
    from headrace.dataset import Condition, Dataset, MapFunction, Source
    from headrace.jobs.executors import ExecutorChoice
    from headrace.locations import Filesystem
    from headrace.pack import Layout, Method, TokenChoice, TokenizerSource


def tokenize(
    source: Source | Dataset,
    out: str | os.PathLike[str],
    *,
    tokenizer: TokenizerSource,
    column: str = "text",
    keep: Iterable[str] = (),
    bos: TokenChoice = None,
    eos: TokenChoice = None,
    seq_len: int | None = None,
    method: Method = "best_fit",
    truncate: bool = False,
    pad: int | str | None = None,
    layout: Layout = "headrace",
    format: str = "parquet",
    codec: str | None = None,
    max_rows: int | None = None,
    max_bytes: int | str | None = None,
    where: Condition | None = None,
    map: MapFunction | None = None,
    split: str | None = None,
    source_format: str | None = None,
    filesystem: Filesystem = None,
    out_filesystem: Filesystem = None,
    workers: int | None = None,
    executor: ExecutorChoice = None,
    progress: Progress | None = None,
) -> ConversionResult:
    """Writes each document's ids, in order, as the column `tokens`. The same call again resumes.

    Arguments that are not listed are as for `Pack` or `convert`.

    Args:
        keep: Other columns to write beside the ids.
        seq_len: Packs the documents too, into rows of this many tokens.
        format: Any that `convert` writes, such as "parquet", "arrow", "mds" or "megatron".
    """
    from headrace.jobs.tokenizing import Tokenizing

    settings = WriteSettings(format, codec=codec)
    converter = Converter(out, out_filesystem, settings, max_rows, max_bytes, workers, executor)
    loaded, kept = Tokenizer(tokenizer), arguments.listed_names(keep)
    if seq_len is None:
        if (method, truncate, pad, layout) != ("best_fit", False, None, "headrace"):
            raise UsageError("method, truncate, pad and layout are settings of packing", "give seq_len too")
        rewrite = Tokenizing(loaded.definition, column, *choose_framing(loaded, bos, eos), None, kept)
    else:
        if kept or format == "megatron":
            what = "keep other columns" if kept else "be Megatron files, which Megatron packs itself"
            raise UsageError(f"packed rows cannot {what}", "leave seq_len out")
        pack = Pack(
            loaded,
            seq_len,
            column,
            method=method,
            truncate=truncate,
            bos=bos,
            eos=eos,
            pad=pad,
            layout=layout,
        )
        packing = {
            "seq_len": pack.seq_len,
            "method": method,
            "truncate": pack.truncate,
            "pad": pad,
            "layout": layout,
        }
        rewrite = Tokenizing(loaded.definition, column, pack.bos_id, pack.eos_id, packing, [])
    dataset = as_dataset(
        source,
        split=split,
        format=source_format,
        filesystem=filesystem,
        columns=list(dict.fromkeys([column, *kept])),
        where=where,
        map=map,
        full_schema=bool(kept or where is not None or map),
    )
    return converter.run(dataset, progress, rewrite)
