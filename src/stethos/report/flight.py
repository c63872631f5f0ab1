"""The description of a checked flight: vehicle, outcome and cause, and then the findings."""

import textwrap
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from stethos._base.document import Document, counted
from stethos.flight.causes import RootCause
from stethos.flight.faults import Check
from stethos.flight.outcome import END_CHECKS
from stethos.flight.result import Account, FlightResult
from stethos.monitor import BatchOutcome, Result, Totals, wording
from stethos.report.monitor import describe_check, describe_details, describe_violations
from stethos.trace.coverage import DATE_SECONDS, MAX_NAMED, Gap
from stethos.trace.flight.vehicles import Vehicle

WIDTH = 100

_MESSAGE_LAG = 0.2  # seconds between an error and the step that judges it
_NAMED_PASSES = 6
_ERRORS: Check = "errors"
_PARAMETERS: Check = "parameters"


class FlightClock(NamedTuple):
    """Shows a time with its flight mode, and from the log's start if the clock is a date."""

    start: float = 0.0
    modes: Sequence[tuple[float, str]] = ()

    def seconds(self, time: float) -> str:
        """As in "143.1 s"."""
        return f"{time - (self.start if self.start > DATE_SECONDS else 0):.1f} s"

    def mode(self, time: float) -> str:
        """The flight mode at this time, or nothing."""
        position = bisect_right(self.modes, time, key=lambda change: change[0])
        return self.modes[position - 1][1] if position else ""

    def at(self, time: float) -> str:
        """As in "143.1 s (AUTO)"."""
        return self.seconds(time) + (f" ({self.mode(time)})" if self.mode(time) else "")


def clock_of(result: Result) -> FlightClock:
    """The clock of a result's log."""
    return FlightClock(result.time_of(0) or 0.0, result.modes)


def describe_flight(
    result: FlightResult, explained: int | None = 3, shows_violations: bool = False
) -> Document:
    """A flight. A specification without the shared observers has only its checks to show."""
    checks = result.checks
    if not result.has_observers:
        return describe_check(checks, explained)
    clock = clock_of(checks)
    document = Document(Path(result.log_name).name)
    describe_account(document, result.account, clock, checks, checks.is_blind)
    document.terminal_only(_findings, result, clock)
    if shows_violations:
        document.terminal_only(describe_violations, checks, explained)
    document.terminal_only(_rest, result, clock)
    document.page_only(_course, result, clock)
    document.page_only(Document.heading, "Checks")
    document.page_only(describe_details, checks, explained)
    return document


def describe_account(
    document: Document, account: Account, clock: FlightClock, totals: Totals[Any], is_blind: bool
) -> None:
    """Add the answer, and each cause with its evidence."""
    failed = [name for name, outcome in totals.items() if outcome.status == "fail"]
    lead = "Not decided: nothing could be checked. " if is_blind else ""
    if not (lead or failed or totals.is_covered):
        lead = f"{wording.doubt(totals)} "
    story = headline(account, clock, failed, totals.is_covered)
    document.answer(f"{lead}{vehicle_name(account.vehicle)}. {story}")
    if account.ending.detail:
        document.text(account.ending.detail)
    for position, cause in enumerate(account.causes):
        title = "Cause" if cause.explains_mishap else "Also" if position else "Fault"
        since = "" if cause.cause == "unknown" else f", from {clock.at(cause.since)}"
        document.heading(f"{title}: {cause.summary}{since}")
        lines = _cause_lines(cause, clock)
        document.terminal_only(Document.code, "\n".join(_wrapped(line) for line in lines))
        document.page_only(Document.items, lines)


def _course(document: Document, result: FlightResult, clock: FlightClock) -> None:
    from stethos.report.flight_plots import describe_course

    if result.checks.zero:
        document.text(
            f"Times count from {datetime.fromtimestamp(result.checks.zero, UTC):%F %T} UTC."
        )
    describe_course(document, result, clock.at)


def headline(
    account: Account, clock: FlightClock, failed: Sequence[str], is_covered: bool = True
) -> str:
    """The outcome and the first cause, in a sentence each."""
    ending = account.ending
    outcome = ending.summary + ("" if ending.time is None else f" at {clock.at(ending.time)}")
    failed = [name for name in failed if name not in END_CHECKS]  # the outcome says that
    if failed and not account.causes:
        return f"{outcome}. It fails on {', '.join(failed)}, and no cause was found."
    if not account.causes:
        has_flown = ending.outcome in ("landed", "stopped", "ends-in-air")
        return f"{outcome}." + (" No faulty part was found." if has_flown and is_covered else "")
    first = account.causes[0]
    if first.cause == "control" and ending.event != "crash":  # the outcome has said what it is
        is_earlier = first.since < (ending.time or 0)
        earlier = f"It was first lost at {clock.at(first.since)}. " if is_earlier else ""
        return f"{outcome}. {earlier}The log does not tell why."
    chain = ", so ".join([first.summary, *(effect.summary for effect in first.chain[:1])])
    return f"{outcome}. {chain[0].upper()}{chain[1:]}."


def vehicle_name(vehicle: Vehicle) -> str:
    """As in "Copter (quad X), ArduCopter 4.1.3"."""
    names = {"vtol": "VTOL", "unknown": "Unknown vehicle"}
    name = names.get(vehicle.type, vehicle.type.capitalize())
    name += f" ({vehicle.frame})" if vehicle.frame else ""
    return name + (f", {vehicle.firmware}" if vehicle.firmware else "")


def _cause_lines(cause: RootCause, clock: FlightClock) -> list[str]:
    lines = list(cause.evidence)
    lines += [f"At {clock.at(effect.since)}, {effect.summary}." for effect in cause.chain]
    if cause.consequences:
        lines.append(f"These findings follow from it: {', '.join(cause.consequences)}.")
    return [*lines, f"Inspect {cause.inspect}."] if cause.inspect else lines


def _wrapped(text: str) -> str:
    return textwrap.fill(text, WIDTH - 2, subsequent_indent="  ", break_on_hyphens=False)


def _findings(document: Document, result: FlightResult, clock: FlightClock) -> None:
    roles = {check: "consequence" for cause in result.causes for check in cause.consequences}
    roles |= {check: "evidence" for cause in result.causes for check in cause.checks}
    rows = []
    for outcome in result.by_first_failure():
        if outcome.times:
            worst = wording.first_and_worst(result.checks, outcome)[1]
            time = outcome.times[0][0]
            at_the_end = "LAST" in outcome.requirement.text
            first = "at the end" if at_the_end else clock.at(time)
            role = roles.get(outcome.name, "")
            rows.append(
                [outcome.name, outcome.status, first, worst, role, _remark(result, outcome)]
            )
    if rows:
        document.table(["check", "status", "first", "worst (limit)", "", "what should hold"], rows)


def _remark(result: FlightResult, outcome: BatchOutcome) -> str:
    """A check's title or, for a logged error or a changed parameter, what the log says."""
    first = (outcome.times or [(0.0, 0.0)])[0][0]
    said = []
    if outcome.name == _ERRORS:
        said = [text.strip() for time, text in result.messages if 0 <= first - time < _MESSAGE_LAG]
    if outcome.name == _PARAMETERS:
        changes = (c for c in result.vehicle.changes if 0 <= first - c.time < _MESSAGE_LAG)
        said = [f"{c.name} from {c.before:g} to {c.after:g}" for c in changes]
    return outcome.requirement.title + (f", but: {said[-1]}" if said else "")


def _rest(document: Document, result: FlightResult, clock: FlightClock) -> None:
    """The checks without a finding, a line for each status, and what was not seen."""

    def named(status: str) -> list[str]:
        return [outcome.name for outcome in result.values() if outcome.status == status]

    if passed := named("pass"):
        measured = sorted(passed, key=lambda name: name not in result.worst)[:_NAMED_PASSES]
        more = f" and {len(passed) - len(measured)} more" if passed[_NAMED_PASSES:] else ""
        document.text(f"{len(passed)} pass: {', '.join(measured)}{more}")
    if undecided := named("undecided"):
        document.text(_wrapped(f"The log cannot decide: {', '.join(undecided)}"))
    if idle := named("skipped") + named("untriggered"):
        reason = "did not apply, or the log lacks the signals (--json says which)"
        document.text(f"{counted(len(idle), 'check')} {reason}")
    if unseen := _unseen(result, clock):
        more = f"; and {len(unseen) - MAX_NAMED} more" if unseen[MAX_NAMED:] else ""
        document.text(_wrapped(f"Not seen: {'; '.join(unseen[:MAX_NAMED])}{more}"))


def _unseen(result: FlightResult, clock: FlightClock) -> list[str]:
    """Losses, and the silences while armed. A logger pauses while the vehicle is disarmed."""
    coverage = result.coverage
    texts = [f"left out {loss}" for loss, signals in coverage.left_out if signals]
    for gap in coverage.gaps:
        if spans := _while_armed(gap, result.vehicle):
            first, last = max(spans, key=lambda span: span[1] - span[0])
            topics = dict.fromkeys(result.sources.get(s, s).partition(".")[0] for s in gap.signals)
            subject = "the whole log" if gap.is_whole_log else ", ".join(list(topics)[:MAX_NAMED])
            again = f", and {counted(len(spans) - 1, 'shorter time')}" if spans[1:] else ""
            texts.append(f"{subject} from {clock.seconds(first)} to {clock.seconds(last)}{again}")
    return [*dict.fromkeys(texts), *coverage.clock]


def _while_armed(gap: Gap, vehicle: Vehicle) -> list[tuple[float, float]]:
    """The silences that begin while armed, and last over a second before the disarming."""
    overlaps = (
        (first, min(last, disarmed))
        for first, last in gap.silences.spans
        for armed, disarmed in vehicle.armed
        if armed <= first
    )
    return [(first, last) for first, last in overlaps if last - first > 1]
