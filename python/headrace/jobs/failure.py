"""What went wrong on a worker, as it reaches those who wait for the job."""

from __future__ import annotations

import json
import os
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from headrace.errors import CorruptError, Error, StorageError, UnsupportedError, UsageError
from headrace.remote.credentials import redacted

_KINDS = {kind.__name__: kind for kind in (UsageError, StorageError, CorruptError, UnsupportedError)}
_LOG_LINES = 20
_LOG_BYTES = 8192


@dataclass(frozen=True)
class Failure:
    step: str
    """Such as "unit 3 of sign"."""
    worker: str
    message: str
    hint: str | None = None
    kind: str = "Error"
    """The class of the error."""
    log: list[str] = field(default_factory=list)
    """The last lines of the worker's log, or a traceback."""

    @classmethod
    def of(cls, error: Exception, step: str, worker: str) -> Failure:
        """Our own errors say all there is to say, unless they come from the user's function."""
        cause = error.__cause__ if isinstance(error, Error) else error
        is_foreign = cause is not None and not isinstance(cause, Error | OSError)
        log = redacted("".join(traceback.format_exception(cause))).splitlines() if is_foreign else []
        message = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        hint = error.hint if isinstance(error, Error) else None
        kind = next((kind for kind in _KINDS.values() if isinstance(error, kind)), type(error))
        return cls(step, worker, redacted(message), hint, kind.__name__, log[-_LOG_LINES:])

    @classmethod
    def decode(cls, record: bytes) -> Failure:
        found = cls(**json.loads(record))
        texts = (found.step, found.worker, found.message, found.hint or "", found.kind, *found.log)
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("a failure is all text")
        return found

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    def as_error(self) -> Error:
        place = f"{self.step}, on worker {self.worker}: " if self.step else ""
        error = _KINDS.get(self.kind, Error)(place + self.message, self.hint)
        error.log = self.log
        return error


def last_lines(log: Path) -> list[str]:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
        return redacted(file.read().decode(errors="replace")).splitlines()[-_LOG_LINES:]
    return []
