"""What a run found."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from stethos._base.status import ALL_CLEAR, exit_status
from stethos.errors import suggest
from stethos.runtime.program import WARN_SUFFIX, Program, Requirement, lookaheads, node_of
from stethos.trace.coverage import Coverage
from stethos.trace.steps import Steps

Status = Literal["pass", "warn", "fail", "undecided", "untriggered", "skipped"]


class Counts(NamedTuple):
    """The numbers of steps at which a requirement is true, false and unknown."""

    true: int
    false: int
    unknown: int


class Outcome:
    """One requirement's totals. `counts_of` gives those of each output that it has."""

    def __init__(self, requirement: Requirement, output: int, counts_of: Sequence[Counts]) -> None:
        self.requirement = requirement
        self.name = requirement.name.removesuffix(WARN_SUFFIX)
        self.lacks: list[str] = []  # the columns for want of which it is skipped
        self.unseen: list[str] = []  # what is missing of its signals, in words
        self.defaults: dict[str, float] = {}  # the inputs for whose columns a default stood in
        self.is_covered = False
        """Whether the evidence covers it: it is unknown, if at all, only at the log's two ends."""
        self.is_watched = False
        """The same, but for the samples that were left out."""
        self.output = output
        self.counts = counts_of[output]
        premise = None if requirement.premise is None else counts_of[requirement.premise]
        settled = counts_of[output if requirement.settled is None else requirement.settled]
        self.status = _status(self.counts._replace(unknown=settled.unknown), premise)
        if self.counts.false:
            self.status = requirement.level
        self._is_untriggered = bool(premise and not premise.true)
        self.contract: dict[str, int] = {}
        if requirement.contract:
            assumed, verified = (counts_of[output] for output in requirement.contract)
            self.contract = {
                "inactive": assumed.false,
                "invalid": self.counts.false,
                "verified": verified.true,
            }

    @property
    def violations(self) -> list[tuple[int, int]]:
        """The first and last step of each maximal range in which it is false."""
        raise NotImplementedError

    @property
    def violation_count(self) -> int:
        """How many violations there are."""
        return len(self.violations)

    @property
    def times(self) -> list[tuple[float, float]] | None:
        """The violations in seconds, where steps have times."""
        raise NotImplementedError

    @property
    def is_plain_pass(self) -> bool:
        """Whether it passes, with nothing missing of its signals."""
        return self.status == "pass" and not self.unseen

    def skip(self, lacks: list[str], steps: int) -> None:
        """Give up its verdicts, for want of these columns."""
        self.status = "skipped"
        self.lacks = lacks
        self.is_covered = False
        self.counts = Counts(0, 0, steps)

    def account_for(self, coverage: Coverage, covers: Callable[[int | None], bool]) -> None:
        """Note what was not seen. Samples that were left out may have held a violation."""
        if self.status == "skipped":
            return
        inputs = self.requirement.inputs
        self.unseen = coverage.unseen(inputs)
        self.defaults = {name: value for name, value in coverage.defaults.items() if name in inputs}
        has_verdict = self.counts.true + self.counts.false > 0
        self.is_watched = has_verdict and covers(self.output)
        self.is_covered = self.is_watched and not coverage.has_lost(inputs)
        if self.status in ("pass", "untriggered") and not self.is_covered:
            self.status = "undecided"

    def accept(self) -> None:
        """Take it as covered, in spite of what was not seen."""
        self.is_covered = True
        if self.status == "undecided" and self.counts.true:
            self.status = "untriggered" if self._is_untriggered else "pass"

    @property
    def is_clear(self) -> bool:
        """Whether it does not fail, on evidence that covers it."""
        return self.is_covered and self.status != "fail"

    @property
    def is_not_decided(self) -> bool:
        """Whether the log may hold a failure that was not seen."""
        return not self.is_covered and self.status not in ("fail", "skipped")

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __repr__(self) -> str:
        return f"<{self.name}: {self.status}, {self.counts}>"

    def to_json(self) -> dict[str, Any]:
        """The requirement's entry under `specs` in a command's JSON."""
        times = self.times
        return {
            "status": self.status,
            "covered": self.is_covered,
            **self.counts._asdict(),
            "formula": self.requirement.text,
            **({"title": self.requirement.title} if self.requirement.title else {}),
            **({"lacks": self.lacks} if self.lacks else {}),
            **({"unseen": self.unseen} if self.unseen else {}),
            **({"defaults": self.defaults} if self.defaults else {}),
            "violations": self.violations,
            **({} if times is None else {"times": times}),
            **({"contract": self.contract} if self.contract else {}),
        }


def _status(counts: Counts, premise: Counts | None) -> Status:
    if premise and premise.false and not (premise.true or premise.unknown):
        return "untriggered"
    if counts.unknown or not counts.true:
        return "undecided"
    return "untriggered" if premise and not premise.true else "pass"


AnOutcome = TypeVar("AnOutcome", bound=Outcome)


class Totals(Mapping[str, AnOutcome], Generic[AnOutcome]):
    """Each requirement's outcome, by its label or, without one, its number."""

    def __init__(
        self,
        steps: int,
        outcomes: list[AnOutcome],
        warnings: Sequence[str],
        coverage: Coverage,
        covers: Callable[[int | None], bool],
    ) -> None:
        self.steps = steps
        self.coverage = coverage
        self.strict = False
        """Whether anything but a pass on complete data is a finding."""
        self.is_blind = False
        """Whether its checks had too little to judge, whatever their verdicts."""
        self.has_fault = False
        """Whether a crash or a faulty part was found, whatever the verdicts."""
        self.warnings = list(dict.fromkeys(warnings))
        self.measures: dict[str, float | None] = {}
        """The value of each name under MEASURE, or None where it is unknown."""
        self.missed_steps: dict[str, int] = {}
        """For each measure that passed over unknown samples, the steps that had them."""
        self._has_all_inputs = covers(None)
        self._outcomes: dict[str, AnOutcome] = {}
        for outcome in outcomes:
            outcome.account_for(coverage, covers)
            # Of a requirement's two levels, the one to report is the worse that was violated.
            fails = self._outcomes.setdefault(outcome.name, outcome)
            if outcome.counts.false and not fails.counts.false:
                outcome.is_covered = fails.is_covered
                outcome.is_watched = fails.is_watched
                self._outcomes[outcome.name] = outcome

    def __getitem__(self, name: str | int) -> AnOutcome:
        if str(name) not in self._outcomes:
            raise KeyError(f"no requirement {name!r}{suggest(str(name), self._outcomes)}")
        return self._outcomes[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __bool__(self) -> bool:
        """Whether it is all clear, and a requirement was put to the test."""
        return self.passed() and any(
            outcome.status in ("pass", "undecided") for outcome in self.values()
        )

    def __repr__(self) -> str:
        statuses = ", ".join(f"{name}: {outcome.status}" for name, outcome in self.items())
        return f"<{self.steps} steps, {statuses}>"

    @property
    def not_decided(self) -> list[AnOutcome]:
        """The requirements that do not fail, but that the evidence does not cover."""
        return [outcome for outcome in self.values() if outcome.is_not_decided]

    @property
    def is_covered(self) -> bool:
        """Whether the evidence covers each requirement that applies, and one of them does."""
        if self.is_blind:
            return False
        if not self._outcomes:  # a specification of measures or of health alone
            return self._has_all_inputs and not self.coverage.has_lost(self.coverage.signals)
        return not self.not_decided and any(
            outcome.status != "skipped" for outcome in self.values()
        )

    @property
    def exit_status(self) -> int:
        """0 if it is all clear, 1 if a requirement fails, and 3 if one is not decided."""
        return self._status(self.strict)

    def passed(self, strict: bool = False) -> bool:
        """Whether the run is all clear: nothing fails, on evidence that covers each requirement."""
        return self._status(strict or self.strict) == ALL_CLEAR

    def _status(self, strict: bool) -> int:
        outcomes = self.values()
        has_finding = self.has_fault or any(
            outcome.status == "fail" or (strict and not outcome.is_plain_pass)
            for outcome in outcomes
        )
        return exit_status(has_finding=has_finding, is_covered=self.is_covered, strict=strict)

    def to_json(self) -> dict[str, Any]:
        """The totals as JSON values."""
        return {
            "steps": self.steps,
            "specs": {name: outcome.to_json() for name, outcome in self.items()},
            "not_decided": [outcome.name for outcome in self.not_decided],
            "measures": self.measures,
            "missed_steps": {k: v for k, v in self.missed_steps.items() if k in self.measures},
            "warnings": self.warnings,
            "coverage": self.coverage.to_json(),
        }


def skip_unlogged(outcomes: Iterable[Outcome], program: Program, sources: Collection[str]) -> None:
    """Call a requirement skipped if it never applied, and reads an input that is always unknown.

    That is one with the default `unknown`, which the log lacks.
    """
    logged = {signal.group or signal.name for signal in program.inputs if signal.name in sources}
    lacking = {
        signal.name: signal.column
        for signal in program.inputs
        if math.isnan(signal.default or 0) and (signal.group or signal.name) not in logged
    }
    for outcome in outcomes:
        lacks = [lacking[name] for name in outcome.requirement.inputs if name in lacking]
        if lacks and outcome.status == "untriggered":
            outcome.skip(lacks, sum(outcome.counts))


# Whether the evidence covers a requirement. Only then is a run without a violation all clear.
#
# A requirement may be unknown at the first steps, while its signals and windows start, and at the
# last, whose windows pass the log's end. Any other unknown step, and anything lost that no step
# shows, leaves it not decided. core/feed_cover.c has the same rule for exported programs.

Run = tuple[int, int]
"""The first and last of some consecutive steps."""

KEPT_RUNS = 16
"""How many of an output's unknown runs need be known. The first past its start decides."""


class Blindness:
    """The first and last step at which each input was unknown, once it had been known."""

    def __init__(self) -> None:
        self.spans: dict[str, Run] = {}
        self.ends_early = False
        """Whether the last row came before its step's time."""

    def note(self, name: str, first: int, last: int) -> None:
        """Enter more steps, which come after those so far."""
        self.spans[name] = self.spans.get(name, (first, last))[0], last

    def take(self, steps: Steps, first_known: Mapping[str, tuple[int, float]]) -> None:
        """Look through later steps. `first_known` is the sampler's."""
        self.ends_early = steps.leads is not None and bool(steps.leads[-1])
        for name, (known_from, _) in first_known.items():
            is_unknown = np.isnan(steps.signals[name])
            if known_from >= steps.first + steps.length or not is_unknown.any():
                continue
            if known_from >= steps.first:
                is_unknown[: is_unknown.argmin()] = False
            if len(blind := steps.first + steps.step_of[is_unknown]):
                self.note(name, int(blind[0]), int(blind[-1]))


@dataclass
class Evidence:
    """What a run knows of its own unknown steps."""

    program: Program
    steps: int
    is_open_ended: bool
    unknown_runs: Callable[[int], Sequence[Run]]  # of an output
    blindness: Blindness
    late: Collection[str]  # the inputs whose first known sample came late, or never

    def covers(self, output: int | None) -> bool:
        """Whether it covers the requirement with this output, if that has a verdict at all.

        Without one, the question is every input, as for health and measures.
        """
        if output is None:
            return self.steps > 0 and not (self.blindness.spans or self.late)
        requirement = self.program.requirements[output]
        settled = output if requirement.settled is None else requirement.settled
        inputs = requirement.inputs
        if output in self._sums_late:
            return False
        spans = [span for name, span in self.blindness.spans.items() if name in inputs]
        first_blind = min((first for first, _ in spans), default=self.steps)
        last_blind = max((last for _, last in spans), default=-1)
        is_late = any(name in self.late for name in inputs)
        opening = next((last for first, last in self.unknown_runs(output)[:1] if first == 0), -1)
        if is_late or first_blind <= opening:
            opening = -1
        for first, _ in self.unknown_runs(settled):
            if first > opening:
                is_open = first + self._ahead[output] >= self.steps and last_blind < first
                return is_open and not (first == 0 and is_late)
        return True

    @cached_property
    def _sums_late(self) -> set[int]:
        """The outputs that add up a signal whose start is missing."""
        if not self.late:
            return set()
        reads_late: list[bool] = []
        sums: list[bool] = []
        for node in self.program.instructions:
            below = node.operand_nodes
            is_late = node.op == "INPUT" and self.program.inputs[node.bound].name in self.late
            reads_late.append(is_late or any(reads_late[at] for at in below))
            is_sum = node.op in ("PHASE", "INTEGRAL") and reads_late[-1]
            sums.append(is_sum or any(sums[at] for at in below))
        return {at for at, reference in enumerate(self.program.outputs) if sums[node_of(reference)]}

    @cached_property
    def _ahead(self) -> list[int]:
        """How far each output's windows pass the end. LAST is decided there, and does not count."""
        nodes = self.program.instructions
        ahead = lookaheads(
            tuple(node._replace(bound=0) if node.op == "LAST" else node for node in nodes)
        )
        reaches = [
            ahead[node_of(reference)] * self.is_open_ended for reference in self.program.outputs
        ]
        return [steps and steps + self.blindness.ends_early for steps in reaches]
