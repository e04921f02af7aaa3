"""What a reader of the figures should know about how they came about."""

from collections.abc import Iterator, Sequence

from headrace.tuning.comparison import Cache, Trial
from headrace.tuning.result import Subject
from headrace.tuning.sample import Sample
from headrace.units import describe_size

# Less than this is read in a few milliseconds, much of it from the processor's own caches.
_SMALL_READ_BYTES = 64_000_000
_NOISY_INTERVAL = 1.5


def write_notes(subject: Subject, sample: Sample, trials: Sequence[Trial]) -> Iterator[str]:
    """The first trial is the baseline."""
    if subject.values == "random":
        yield "Random values do not compress, so codecs show only their cost. Skewed values show their gain."
    if subject.values is None and not sample.baseline.copied:
        yield (
            "The baseline is the source's first rows, rewritten with its format, block size, codec and "
            "dictionary. Its pages and encodings may differ from the source's."
        )
    read = next(iter(trials[0].caches.values())).figures["bytes_read"].median
    if read < _SMALL_READ_BYTES:
        yield f"An epoch reads only {describe_size(read)}, so starting up weighs on every figure."
    if any(share > 0.5 for share in _cached_shares(trials, "cold")):
        yield "This storage kept the files in the page cache, so the cold figures are not cold."
    if any(share < 0.5 for share in _cached_shares(trials, "warm")):
        yield "The page cache did not hold all the files, so some warm figures are not warm."
    effects = [each.throughput for trial in trials for each in trial.caches.values() if each.throughput]
    if 2 * sum(effect.high / effect.low > _NOISY_INTERVAL for effect in effects) > len(effects):
        yield "Timings were noisy, so only large effects show. More repeats or a quieter machine would help."


def _cached_shares(trials: Sequence[Trial], cache: Cache) -> list[float]:
    figures = [trial.caches[cache].figures for trial in trials if cache in trial.caches]
    return [each["cached_share"].median for each in figures if "cached_share" in each]
