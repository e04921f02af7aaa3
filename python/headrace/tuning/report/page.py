"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterator

from headrace.pages.markup import Content, Markup, tag
from headrace.pages.page import definitions, whole_page
from headrace.tuning.comparison import Comparison, Stage
from headrace.tuning.effect import SMALLEST_EFFECT
from headrace.tuning.figures import CPU, FIGURES, THROUGHPUT
from headrace.tuning.report import plots, tables
from headrace.tuning.result import Recommendation, Tuning
from headrace.units import describe_count, describe_rate, describe_size, describe_time


def as_html(tuning: Tuning) -> str:
    return whole_page(
        f"headrace tune: {tuning.subject.source}",
        "headrace.tuning.report",
        _opening(tuning),
        _levels(tuning, "combined", "The settings that won alone, combined."),
        _effects(tuning, "single", "Each setting alone", "The baseline", "with one setting changed"),
        _effects(tuning, "refined", "Refining the winner", "The best format", "with one more change"),
        _levels(tuning, "confirmed", "A fresh timing decides, so that luck in an earlier one cannot."),
        _formats_in_detail(tuning),
        _every_trial(tuning),
        _left_out(tuning),
        _method(tuning),
        _what_to_use(tuning.recommendation),
    )


def _opening(tuning: Tuning) -> Markup:
    subject, trial, baseline = tuning.subject, tuning.recommendation.trial, tuning.recommendation.baseline
    facts = (
        f"{subject.columns_read:,} of {describe_count(subject.columns, 'column')}",
        f"batches of {subject.batch_size:,}",
        {False: "in order", True: "rows shuffled", "blocks": "blocks shuffled"}[subject.shuffle],
        f"a sample of {describe_count(subject.sample_rows, 'row')}",
        *([] if subject.step_threads == 1 else [f"consumed on {subject.step_threads} threads"]),
        *([f"{subject.values} values"] if subject.values else []),
    )
    verdict = "Nothing that was tried is faster than the baseline by more than the noise."
    if gain := tuning.recommendation.describe_gain():
        verdict = f"The recommended settings are {gain}."
    setups = {"Baseline": baseline.description} | (
        {} if trial is baseline else {"Recommended": trial.description}
    )
    return tag(
        "header",
        tag("p.dim", "headrace tune"),
        tag("h1", subject.source),
        tag("p.dim", " · ".join(facts)),
        tag("p.verdict", verdict, " ", tag("a", "What to use", href="#use")),
        definitions(setups),
        tag("div.tiles", _tiles(tuning)),
        tag("ul.notes", (tag("li", note) for note in tuning.notes)) if tuning.notes else None,
    )


def _tiles(tuning: Tuning) -> Iterator[Markup]:
    trial, baseline = tuning.recommendation.trial, tuning.recommendation.baseline

    def tile(title: str, now: str, before: str) -> Markup:
        was = None if trial is baseline else tag("span.dim", f"was {before}")
        return tag("div.card", tag("span.dim", title), tag("b", now), was)

    for cache in tuning.caches:
        rates = (each.caches[cache].figures[THROUGHPUT].median for each in (trial, baseline))
        yield tile(f"Delivered, {cache}", *map(describe_rate, rates))
    cache = tuning.caches[0]
    times = (each.caches[cache].figures[CPU].median for each in (trial, baseline))
    yield tile(f"{FIGURES[CPU].title}, {cache}", *map(describe_time, times))
    yield tile("Sample on disk", describe_size(trial.stored_bytes), describe_size(baseline.stored_bytes))


def _levels(tuning: Tuning, stage: Stage, purpose: str) -> Content:
    return [
        _section(
            comparison.title,
            tag(
                "p",
                f"{purpose} The first that is not clearly slower than the fastest is chosen. "
                "Whiskers span the repeats.",
            ),
            plots.legend(tuning.caches, has_noise=False),
            plots.level_plot(comparison.trials, comparison.simplest_of_fastest()),
            definitions({trial.label: trial.description for trial in comparison.trials}),
        )
        for comparison in _of_stage(tuning, stage)
    ]


def _effects(tuning: Tuning, stage: Stage, title: str, reference: str, change: str) -> Content:
    comparisons = _of_stage(tuning, stage)
    if not comparisons:
        return None
    axis = plots.RatioAxis.covering(comparisons)
    start = comparisons[0].trials[0].description
    return _section(
        title,
        tag("p", f"{reference} ({start}), {change}. Whiskers are 95% confidence intervals."),
        plots.legend(tuning.caches, has_noise=True),
        (plots.effect_plot(comparison, axis) for comparison in comparisons),
    )


def _formats_in_detail(tuning: Tuning) -> Content:
    return [
        _section(
            "Storage metrics, latency and size",
            tag("p", "Of the best of each format. Each figure is the median of the repeats."),
            (tables.side_by_side(comparison.trials, cache) for cache in tuning.caches),
        )
        for comparison in _of_stage(tuning, "combined")
    ]


def _every_trial(tuning: Tuning) -> Content:
    if not tuning.comparisons:
        return None
    return _section(
        "Every trial",
        tag("p", "Each group starts with its reference."),
        (
            tag(
                "details",
                tag("summary", f"{cache.capitalize()} cache"),
                tables.every_trial(tuning.comparisons, cache),
            )
            for cache in tuning.caches
        ),
    )


def _left_out(tuning: Tuning) -> Content:
    items = [tag("li", omission.what, tag("span.dim", f" ({omission.why})")) for omission in tuning.left_out]
    return _section("Left out", tag("ul", items)) if items else None


def _method(tuning: Tuning) -> Markup:
    machine, budget = tuning.machine, tuning.budget
    hardware = (machine.processor, describe_count(machine.cores, "core"), describe_size(machine.memory_bytes))
    return _section(
        "How it was measured",
        tag(
            "p",
            f"Each trial ran {tuning.repeats} times, each in a fresh process, in rounds with its "
            "reference. The consumer read every delivered byte, and its CPU time counts. An effect is noise, "
            f"and is never recommended, if it is under {SMALLEST_EFFECT - 1:.0%} or its interval allows for "
            "no effect at all.",
        ),
        definitions(
            {
                "Machine": ", ".join((*hardware, machine.system)),
                "Storage": f"{machine.scratch} on {machine.file_system}",
                "Versions": ", ".join(f"{name} {version}" for name, version in machine.versions.items()),
                "Started": tuning.started,
                "Time": f"{budget.seconds_used:,.0f} s of a budget of {budget.seconds:,.0f} s",
                "Disk": " of a budget of ".join(
                    map(describe_size, (budget.disk_bytes_used, budget.disk_bytes))
                ),
                "Checksum": f"{tuning.subject.checksum}, in every trial",
            }
        ),
    )


def _what_to_use(recommendation: Recommendation) -> Markup:
    steps = {
        "Generate the workload in this layout:": recommendation.datagen_command,
        "Or rewrite files that you have:" if recommendation.datagen_command else "Rewrite the files:": (
            recommendation.convert_command
        ),
        "Load them with:": recommendation.loader_call,
    }
    return tag(
        "section",
        tag("h2", "What to use"),
        None if recommendation.convert_command else tag("p", "Keep the files as they are."),
        ((tag("p", title), tag("pre", tag("code", code))) for title, code in steps.items() if code),
        id="use",
    )


def _of_stage(tuning: Tuning, stage: Stage) -> list[Comparison]:
    return [comparison for comparison in tuning.comparisons if comparison.stage == stage]


def _section(title: str, *content: Content) -> Markup:
    return tag("section", tag("h2", title), content)
