"""What several subcommands say of their results."""

from headrace.units import describe_count, describe_size


def describe_contents(files: int, rows: int, stored_bytes: int) -> str:
    return f"{describe_count(files, 'file')}, {describe_count(rows, 'row')}, {describe_size(stored_bytes)}"


def describe_skipped(rows: int) -> str:
    """The end of a line."""
    return f"; skipped {describe_count(rows, 'bad row')}" if rows else ""
