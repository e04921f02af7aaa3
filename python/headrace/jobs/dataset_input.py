"""A dataset as it is recorded in the plan of a job that reads it."""

from collections import Counter

from headrace.dataset import Dataset


def stamp_files(dataset: Dataset) -> dict[str, str]:
    stamps = zip(dataset.files, dataset.stored.stamps, strict=True)
    return {file: f"{size} bytes at {version or modified}" for file, (size, modified, version) in stamps}


def describe_view(dataset: Dataset) -> dict[str, object]:
    rows = dataset.stored_rows if dataset.is_counted else None
    settings: dict[str, object] = {
        "input_rows": "all" if rows is None else f"{rows.start}:{rows.stop}",
        "input_columns": ",".join(dataset.stored.columns),
        # From samples of the files' bytes, for a change that keeps a file's size and time.
        "fingerprint": f"{dataset.stored.fingerprint:016x}",
    }
    if dataset.stored.skip_bad:
        # The limit changes no row, so a job that ran into it resumes with a higher one.
        settings["skips_bad"] = True
    if (schema := dataset.origin.format_options.schema) is not None:
        settings["input_schema"] = ",".join(f"{field.name}:{field.type}" for field in schema)
    counts: Counter[str] = Counter()
    for step in dataset.steps:
        kind = type(step).__name__.lower()
        counts[kind] += 1
        settings[kind if counts[kind] == 1 else f"{kind}_{counts[kind]}"] = step.identify()
    if dataset.steps:
        settings["steps"] = ",".join(type(step).__name__.lower() for step in dataset.steps)
        settings["schema"] = ",".join(f"{field.name}:{field.type}" for field in dataset.schema)
    return settings
