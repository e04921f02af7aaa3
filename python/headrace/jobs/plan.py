"""What a job will write, fixed before it starts so that a later run can tell whether it is the same job."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote, unquote

from headrace.digests import digest

# A label is part of a file's name, which has 255 bytes.
_LONGEST_LABEL = 180

DERIVED_LABELS = ("suffix", "units", "size", "boundaries", "unit_rows", "stages", "beside")


@dataclass(frozen=True)
class Plan:
    command: str
    suffix: str
    """Of the shards, such as ".parquet"."""
    settings: Mapping[str, object]
    """Whatever decides the output's bytes, as values that JSON can hold. Never the workers or executor."""
    unit_sizes: Sequence[int] = ()
    """Of a job with one stage: the work in each unit, usually in rows. There is at least one unit."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """For each file that is read, by path, a stamp that changes when the file does."""
    beside: Sequence[str] = ()
    """Files and folders that the output has besides its shards, which then lie in `data/`."""
    scratch_settings: Mapping[str, object] = field(default_factory=dict)
    """What decides the stages' units but not the output. If it changes, an unfinished job starts again."""
    lasting_stages: Sequence[str] = ()
    """The first stages, if they do not depend on `scratch_settings`. Their work then outlasts a change."""
    stages: Mapping[str, float] = field(default_factory=dict)
    """Their weights by name, if there are several. The runner fills them in."""

    @cached_property
    def labels(self) -> dict[str, str]:
        """The plan as it is stored and compared: each part as text that fits in a file's name."""
        parts = {
            "command": self.command,
            "input": digest(list(self.inputs.items())) if self.inputs else None,
            **self.settings,
            "suffix": self.suffix,
            "beside": ",".join(self.beside) or None,
            "stages": ",".join(self.stages) or None,
        }
        if sizes := list(self.unit_sizes):
            parts |= {"units": len(sizes), "size": sum(sizes), "boundaries": digest(sizes)}
        return {name: _label(value) for name, value in parts.items() if value is not None}

    def is_same_job(self, labels: Mapping[str, str]) -> bool:
        """Whether an earlier plan had this input and these settings, whatever it worked out from them."""
        ours = self.labels
        return all(ours.get(name) == labels.get(name) for name in {*ours, *labels} - {*DERIVED_LABELS})

    def difference_from(self, labels: Mapping[str, str], inputs: Mapping[str, str] | None) -> str:
        """How an earlier plan differs from this one. Its `inputs` are not kept once it is finished."""
        ours = self.labels
        names = [name for name in {**ours, **labels} if ours.get(name) != labels.get(name)]
        if names[0] == "command":
            return f"it holds the output of {unquote(labels.get('command', 'another command'))}"
        if names[0] == "input":
            return f"it was written from other input: {self._changed_input(inputs)}"
        # The rest follow from the settings, so they are news only if no setting differs.
        causes = [name for name in names if name not in DERIVED_LABELS] or names
        return "it was written with other settings: " + "; ".join(
            unquote(f"{name} was {labels.get(name, 'not set')} and is now {ours.get(name, 'not set')}")
            for name in causes
        )

    def _changed_input(self, earlier: Mapping[str, str] | None) -> str:
        if earlier is None:
            return "a file has been added, removed, moved or changed"
        for path in {**earlier, **self.inputs}:
            if path not in self.inputs:
                return f"{path} is no longer part of it"
            if earlier.get(path) != self.inputs[path]:
                return f"{path} has changed" if path in earlier else f"{path} is new"
        return "the files are in another order"


def _label(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    label = quote(text, safe=",=", errors="backslashreplace").replace(".", "%2E")
    if len(label) <= _LONGEST_LABEL:
        return label
    return f"{label[:_LONGEST_LABEL]}~{digest(text)}"
