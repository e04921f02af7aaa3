"""The commands as functions. They return results and print nothing; `headrace.cli` presents them."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Told, several times a second and on the caller's thread, how much is done out of how much."""
