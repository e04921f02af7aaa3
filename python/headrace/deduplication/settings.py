"""What counts as a duplicate, and which copy stays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from headrace import _core, arguments
from headrace.errors import UsageError

FOLDS = ("case", "punctuation", "symbols", "digits", "marks")
_MOST_HASHES = 16384


class _Preset(NamedTuple):
    folds: tuple[str, ...]
    transitive: bool


PRESETS = {
    "safe": _Preset(("case", "punctuation"), transitive=False),
    "datatrove": _Preset(FOLDS, transitive=True),
}


@dataclass(frozen=True)
class Signing:
    """All that decides a text's signature."""

    exact: bool
    ngram: int
    bands: int
    rows: int
    folds: Sequence[str]

    @property
    def native(self) -> _core.SignatureSettings:
        folds = _core.Folds(*(name in self.folds for name in FOLDS))
        return _core.SignatureSettings(self.exact, self.ngram, self.bands, self.rows, folds)

    @property
    def bytes(self) -> int:
        """Of a signature's keys and sketch."""
        return 8 * self.bands + self.native.sketch_bytes

    def describe(self) -> dict[str, object]:
        shape = {} if self.exact else {"ngram": self.ngram, "bands": self.bands, "rows": self.rows}
        return {"exact": self.exact, **shape, "normalize": ",".join(self.folds) or "none"}


@dataclass(frozen=True)
class DedupSettings:
    signing: Signing
    threshold: float | None
    """None for transitive clusters."""
    column: str
    keep: str
    annotate: bool
    save_index: bool

    @property
    def rank_column(self) -> str | None:
        return self.keep.partition(":")[2] or None

    def describe(self) -> dict[str, object]:
        return {
            "column": self.column,
            **self.signing.describe(),
            "transitive": self.threshold is None,
            "threshold": self.threshold,
            "keep": self.keep,
            "annotate": self.annotate,
            "save_index": self.save_index,
        }


def checked_signing(
    preset: str,
    exact: bool,
    ngram: int | None,
    bands: int | None,
    rows: int | None,
    normalize: str | Iterable[str] | None,
) -> Signing:
    folds = arguments.choice("preset", preset, PRESETS).folds
    if normalize is not None:
        folds = _checked_folds(normalize)
    elif exact and preset == "safe":
        folds = ()
    if exact:
        _refuse_with("exact", ngram=ngram, bands=bands, rows=rows)
        return Signing(exact=True, ngram=1, bands=1, rows=1, folds=folds)
    signing = Signing(
        exact=False,
        ngram=arguments.integer("ngram", 5 if ngram is None else ngram, range(1, 1025)),
        bands=arguments.integer("bands", 14 if bands is None else bands, range(1, 1025)),
        rows=arguments.integer("rows", 8 if rows is None else rows, range(1, 257)),
        folds=folds,
    )
    if signing.bands * signing.rows > _MOST_HASHES:
        raise UsageError(f"bands times rows is over {_MOST_HASHES:,}", "use fewer of either")
    return signing


def checked_threshold(
    preset: str, exact: bool, threshold: float | None, transitive: bool | None
) -> float | None:
    if exact:
        _refuse_with("exact", threshold=threshold, transitive=transitive or None)
        return 1.0
    if transitive or (transitive is None and threshold is None and PRESETS[preset].transitive):
        _refuse_with("transitive", threshold=threshold)
        return None
    if threshold is None:
        return 0.7
    if isinstance(threshold, bool) or not isinstance(threshold, int | float) or not 0 < threshold <= 1:
        raise UsageError(f"threshold must be a similarity above 0 and up to 1, not {threshold!r}")
    return float(threshold)


def checked_keep(keep: object) -> str:
    if isinstance(keep, str):
        rule, _, column = keep.partition(":")
        if keep in ("first", "longest") or (rule in ("max", "min") and column):
            return keep
    raise UsageError(f"keep must be 'first', 'longest', 'max:COLUMN' or 'min:COLUMN', not {keep!r}")


def _checked_folds(given: object) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given
    if not isinstance(names, Iterable):
        raise UsageError(f"normalize must be a list of names, not {given!r}")
    chosen = {arguments.one_of("each of normalize", name, (*FOLDS, "none")) for name in names}
    return tuple(name for name in FOLDS if name in chosen)


def _refuse_with(mode: str, **settings: object) -> None:
    for name, value in settings.items():
        if value is not None:
            raise UsageError(f"{name} has no meaning with {mode}", "leave one of them out")
