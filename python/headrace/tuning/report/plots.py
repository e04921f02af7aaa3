"""Bar plots. Positions are percentages and labels are HTML, so any width leaves the text readable."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from headrace.pages.markup import Content, Markup, tag
from headrace.tuning.comparison import Cache, Comparison, Measurement, Trial
from headrace.tuning.effect import Effect
from headrace.tuning.figures import CPU, FIGURES, THROUGHPUT
from headrace.units import describe_rate, describe_ratio, describe_size

_WIDEST_DOUBLINGS = 5


@dataclass(frozen=True)
class RatioAxis:
    """Logarithmic and symmetric, so that halving and doubling look equally large."""

    doublings: int

    @staticmethod
    def covering(comparisons: Iterable[Comparison]) -> "RatioAxis":
        ratios = [
            effect.ratio
            for comparison in comparisons
            for trial in comparison.trials
            for measurement in trial.caches.values()
            for effect in (measurement.throughput, measurement.cpu)
            if effect
        ]
        widest = max((abs(math.log2(ratio)) for ratio in ratios), default=0)
        return RatioAxis(min(max(math.ceil(widest), 1), _WIDEST_DOUBLINGS))

    def place(self, ratio: float) -> float:
        return 50 + 50 * min(max(math.log2(ratio) / self.doublings, -1), 1)

    def grid(self) -> Iterator[Markup]:
        for power in range(-self.doublings, self.doublings + 1):
            x = _percent(self.place(2.0**power))
            yield tag("line.grid" if power else "line.zero", x1=x, x2=x, y1=0, y2="100%")

    def labels(self) -> Markup:
        most = 2**self.doublings
        ends = (f"1/{most}", "same", f"{most}\N{MULTIPLICATION SIGN}")
        return tag("div.axis", (tag("span", text) for text in ends), aria_hidden="true")


def effect_plot(comparison: Comparison, axis: RatioAxis) -> Markup:
    """Each trial as a multiple of the reference."""
    reference, *others = comparison.trials
    winner = comparison.fastest()

    def bars(trial: Trial, effect_of: Callable[[Measurement], Effect | None]) -> Iterator[Markup]:
        for cache, measurement in trial.caches.items():
            if effect := effect_of(measurement):
                yield _effect_bar(effect, cache, axis)

    rows = [
        _row(
            _name(trial, "fastest" if trial is winner else None, _size_change(trial, reference)),
            bars(trial, lambda measurement: measurement.throughput),
            bars(trial, lambda measurement: measurement.cpu),
        )
        for trial in others
    ]
    speeds = ", ".join(
        f"{describe_rate(measurement.figures[THROUGHPUT].median)} {cache}"
        for cache, measurement in reference.caches.items()
    )
    return tag(
        "figure.card",
        tag(
            "figcaption", tag("h3", comparison.title), tag("span.dim", f"against {reference.label}: {speeds}")
        ),
        _headings(),
        rows,
        tag("div.row.scale", tag("div.name"), tag("div", axis.labels()), tag("div", axis.labels())),
    )


def level_plot(trials: Sequence[Trial], chosen: Trial | None) -> Markup:
    """Throughput and CPU time themselves, from zero."""

    def bars(trial: Trial, name: str) -> Iterator[Markup]:
        most = max(each.figures[name].largest for other in trials for each in other.caches.values())
        for cache, measurement in trial.caches.items():
            summary, describe = measurement.figures[name], FIGURES[name].describe
            spread = f"from {describe(summary.smallest)} to {describe(summary.largest)}"
            places = [100 * value / most for value in (0, summary.median, summary.smallest, summary.largest)]
            yield _bar(cache, (), places, describe(summary.median), spread)

    rows = [
        _row(
            _name(
                trial, "chosen" if trial is chosen else None, f"{describe_size(trial.stored_bytes)} on disk"
            ),
            bars(trial, THROUGHPUT),
            bars(trial, CPU),
        )
        for trial in trials
    ]
    return tag("figure.card.levels", _headings(), rows)


def legend(caches: Sequence[Cache], *, has_noise: bool) -> Markup:
    keys: list[tuple[str, str]] = [(cache, f"{cache} cache") for cache in caches]
    if has_noise:
        keys.append((f"{caches[0]}.noise", "within the noise"))
    return tag("p.legend", (tag("span", tag(f"i.{style}"), text) for style, text in keys))


def _effect_bar(effect: Effect, cache: Cache, axis: RatioAxis) -> Markup:
    places = [axis.place(ratio) for ratio in (1, effect.ratio, effect.low, effect.high)]
    interval = f"95% interval {describe_ratio(effect.low)} to {describe_ratio(effect.high)}"
    return _bar(cache, axis.grid(), places, describe_ratio(effect.ratio), interval, effect.verdict == "noise")


def _bar(
    cache: Cache, grid: Content, places: Sequence[float], value: str, spread: str, is_noise: bool = False
) -> Markup:
    """`places` are the bar's start and end, then the whisker's."""
    start, end, low, high = places
    description = f"{cache}: {value}, {spread}{', within the noise' if is_noise else ''}"
    drawing = tag(
        "svg",
        tag("title", description),
        grid,
        tag("rect", x=_percent(min(start, end)), width=_percent(abs(end - start)), y=3, height=12, rx=2),
        tag("line.whisker", x1=_percent(low), x2=_percent(high), y1=9, y2=9),
        (tag("line.whisker", x1=_percent(x), x2=_percent(x), y1=6, y2=12) for x in (low, high)),
        role="img",
        height=18,
    )
    return tag(f"div.bar.{cache}{'.noise' if is_noise else ''}", drawing, tag("span", value))


def _headings() -> Markup:
    throughput = tag("div", tag("b", "Throughput"), " ", tag("span", "more is better"))
    cpu = tag("div", tag("b", "CPU per GB"), " ", tag("span", "less is better"))
    return tag("div.row.head", tag("div.name"), throughput, cpu)


def _row(name: Markup, throughput: Content, cpu: Content) -> Markup:
    return tag("div.row", name, tag("div", throughput), tag("div", cpu))


def _name(trial: Trial, badge: str | None, detail: str | None) -> Markup:
    parts = [trial.label, badge and tag("mark", badge), detail and tag("small", detail)]
    return tag("div.name", parts, title=trial.description)


def _size_change(trial: Trial, reference: Trial) -> str | None:
    change = trial.stored_bytes / reference.stored_bytes - 1
    return f"{abs(change):.0%} {'larger' if change > 0 else 'smaller'}" if abs(change) >= 0.005 else None


def _percent(share: float) -> str:
    return f"{share:.2f}%"
