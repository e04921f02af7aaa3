"""The errors that Headrace raises."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from headrace.escaping import escape, without_passwords


class Error(Exception):
    """The base of our errors. The message gives the place and the cause, and `hint` may give a remedy.

    Both are safe to print, whatever names and values they quote. `args[0]` has the message unescaped.
    """

    log: Sequence[str] = ()
    """If it happened on another machine, the last lines of that worker's log."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(without_passwords(message))
        self.hint = hint and escape(hint)
        if self.hint:
            # Tracebacks print these from Python 3.11 on.
            self.__notes__ = [f"hint: {self.hint}"]

    def __str__(self) -> str:
        message = super().__str__()
        # A torch DataLoader raises its worker's error anew, with the whole traceback as the message.
        is_relayed = message.startswith(f"Caught {type(self).__name__} in ")
        return "\n".join(map(escape, message.split("\n"))) if is_relayed else escape(message)


class UsageError(Error):
    """The call cannot be right: a bad argument, a missing column, an empty glob, a state from another run."""


class UnknownLengthError(UsageError, TypeError):
    """A loader has no `len`. It is a `TypeError` too, as `list`, tqdm and trainers expect."""


class StorageError(Error):
    """A file cannot be found, read or written, or has changed since it was opened."""


class CorruptError(Error):
    """A file is damaged, or is not in the format that it claims."""


class UnsupportedError(Error):
    """A valid file uses a feature that Headrace does not read."""


@contextmanager
def storage_errors(place: object, action: str, hint: str = "put that right and run again") -> Iterator[None]:
    """Turns the system's errors into ours."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise StorageError(f"{place}: cannot {action}: {cause}", hint) from error
