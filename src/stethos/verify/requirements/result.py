"""What checking a specification found."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos.trace.writer import write_table
from stethos.verify.requirements.examples import ExampleLog
from stethos.verify.result import Judgement, exit_status_of, file_stems

MAX_TRACE_STEPS = 1000
"""A longer example is left out of JSON. `save_logs` writes it."""


class Example(NamedTuple):
    """A log on which a requirement passes or fails, and the property that it bears out."""

    requirement: str
    kind: str  # "passing" or "failing"
    property: str
    log: ExampleLog


class SpecVerification(NamedTuple):
    """The verdicts on a specification's requirements, with their example logs."""

    name: str
    verdicts: list[Judgement]
    examples: list[Example]
    free: list[str]  # the blocks and functions that were taken to give any value
    strict: bool = False  # whether all but "holds" is a finding
    warnings: Sequence[str] = ()

    @property
    def exit_status(self) -> int:
        """1 if a property fails, 3 if one is undecided, and otherwise 0. "Is needed" informs."""
        binding = [v for v in self.verdicts if self.strict or v.kind != "is needed"]
        return exit_status_of(binding, self.strict)

    @property
    def file_names(self) -> list[str]:
        """The name under which each example is saved."""
        stems = file_stems(f"{example.requirement}-{example.kind}" for example in self.examples)
        return [f"{stem}.csv" for stem in stems]

    def to_json(self) -> dict[str, Any]:
        """What `stethos verify --json` prints."""
        properties = {verdict.name: verdict.to_json() for verdict in self.verdicts}
        logs = []
        for (requirement, kind, shown, log), file in zip(
            self.examples, self.file_names, strict=True
        ):
            if log.steps <= MAX_TRACE_STEPS:
                properties[shown]["trace"] = log.to_json()
            facts = {"steps": log.steps, "end": log.end, "status": log.status}
            names = {"requirement": requirement, "kind": kind, "file": file}
            logs.append(names | facts | {"shortest": log.is_shortest})
        return {
            "properties": list(properties.values()),
            "logs": logs,
            "free": self.free,
            "warnings": list(self.warnings),
        }

    def save_logs(self, folder: PathLike) -> None:
        """Write each example as a CSV file."""
        for example, file in zip(self.examples, self.file_names, strict=True):
            write_table(Path(folder, file), iter([example.log.columns]))
