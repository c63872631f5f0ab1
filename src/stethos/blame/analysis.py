"""The four steps, from contracts and a log to a `Blame`."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from stethos._base.budget import Budget
from stethos._base.files import PathLike
from stethos._base.memory import without_collection
from stethos._base.options import option, refuse_given
from stethos.blame.checks import Check, checks
from stethos.blame.contracts import Contracts
from stethos.blame.design import check_design
from stethos.blame.evidence import Witness, breach
from stethos.blame.forest import Forest
from stethos.blame.reconstruction import Level, Reconstruction
from stethos.blame.requests import blame_requests
from stethos.blame.result import Blame, Names, PropertyViolation, Repair, Run
from stethos.blame.search import SETS_FOR_ALL, SETS_FOR_ONE, Cause, Found, is_cured, minimal_causes
from stethos.blame.slices import Slice, merged
from stethos.blame.wording import due_times, statement
from stethos.errors import BudgetError, InputError, Location
from stethos.events import EventColumns, EventLog, Number, decimal_text
from stethos.trace import ReadOptions


def blame(
    contracts: Contracts | PathLike,
    events: EventLog | PathLike | Iterable[Sequence[Any]],
    *,
    cause: Cause = "necessary",
    level: Level = "cone",
    freeze: bool = False,
    scheduler: bool = False,
    end: Number | None = None,
    inputs: int | None = None,
    limit: int | None = None,
    budget: float | None = 60,
    tolerance: Number = 0,
    strict: bool = False,
    columns: EventColumns | None = None,
    reading: ReadOptions | None = None,
) -> Blame:
    """Find the faulty components, and the minimal sets of them that caused each violation.

    Args:
        contracts: The components' contracts and the properties, or their file.
        events: A table or traces, a data frame or mapping of columns, or rows of
            (time, component, event).
        cause: "necessary", "contributory" or "sufficient".
        level: What a rerun retimes: "task", "cone" or "event".
        freeze: Whether unrepaired faulty components keep their timestamps.
        scheduler: Whether repaired components act only between their IN and OUT.
        end: The end of observation in the contracts' unit, or "last". By default, deadlines
            after the last event are pending. With "inf", what is still due there is missing.
        inputs: For up to how many inputs the design is checked. With 0, it is not. By default,
            for as many as prove it.
        limit: The most culprit sets. By default 1,000 for the log, and 100 for one violation.
        budget: The seconds for the whole run. Reading the log counts, but is not interrupted.
        tolerance: How far two components' clocks may differ, in the contracts' unit.
        strict: Whether a breach and an undecided property or design are findings too.
        columns: The names of a table's columns, where they are not the usual ones.
        reading: How to read a table's clock.

    Returns:
        The breaches, the violations, and their causes. The package's own text has an example.
    """
    for name, value, known in (("cause", cause, Cause), ("level", level, Level)):
        if value not in get_args(known):
            raise InputError(f"the {name} {value!r} is none of {', '.join(get_args(known))}")
    if not (limit is None or limit > 0) or not (budget is None or budget >= 0):
        raise InputError("the limit must be 1 or more, and the budget 0 or more")
    clock = Budget(budget)
    if not isinstance(contracts, Contracts):
        contracts = Contracts.from_file(contracts)
    with without_collection():
        log = _read(contracts, events, columns or EventColumns(), reading or ReadOptions())
        if contracts.span_rules or contracts.deadlines:
            given = {"level": level != "cone", "freeze": freeze, "scheduler": scheduler}
            given |= {"end": end is not None, "inputs": bool(inputs), "tolerance": bool(tolerance)}
            refuse_given(
                {name: value or None for name, value in given.items()}, "contracts on spans"
            )
            blamed = blame_requests(contracts, log, cause, limit, clock)
            return replace(blamed, strict=strict)
        screen = level == "cone" and not (freeze or scheduler) and end in (None, "inf")
        forest = Forest(contracts, log, end, scheduler, tolerance, screen)
        all_checks = checks(forest)
        design = []
        if inputs != 0:
            design = check_design(
                contracts, inputs, keyed=forest.is_keyed, budget=clock.remaining / 5
            )
        inquiry = _Inquiry(Reconstruction(forest, level, freeze), cause, limit, clock)
        violations, overall = inquiry.judge(all_checks)
        breaches = [breach(forest, node) for node in forest.breaches]
    rerun: Callable[[Iterable[str], bool], Run | None] = inquiry.witness.rerun
    if forest.set_aside:
        rerun = partial(_rerun_whole, contracts, log, cause, tolerance, end)
    result = Blame(
        faulty=forest.faulty,
        culprits=inquiry.named(overall),
        complete=overall.is_complete
        and all(v.complete or len(v.culprits) == (limit or SETS_FOR_ONE) for v in violations),
        violations=violations,
        breaches=breaches,
        design=design,
        cause=cause,
        level=level,
        unit=forest.unit,
        origin=log.origin,
        events=forest.events,
        ignored={".".join(event): count for event, count in forest.ignored.most_common()},
        pending=sum(node.status == "pending" and not node.is_alternative for node in forest.nodes),
        undecided=sum(check.in_log is None for check in all_checks),
        warnings=forest.warnings,
        _rerun=rerun,
        strict=strict,
        checks=sum(c.in_log is not None and c.anchor.time is not None for c in all_checks),
        repairs=inquiry.repairs(violations),
        skew=forest.skew,
    )
    if forest.is_unit_doubtful and result.is_covered and not result.violated:
        cause_text = f"its times name no unit, and nothing shows that they are in {forest.unit}"
        raise InputError(f"{cause_text}; state it with {option('time_unit')}", Location(log.name))
    return result


def _read(
    contracts: Contracts, events: Any, columns: EventColumns, reading: ReadOptions
) -> EventLog:
    log = EventLog.of(events, columns._replace(attributes=contracts.attributes), reading)
    if log.spans:
        usual = EventColumns()._asdict()
        named = {name: title for name, title in columns._asdict().items() if title != usual[name]}
        refuse_given(named | reading._asdict(), "traces")
    return log


def _rerun_whole(
    contracts: Contracts,
    log: EventLog,
    cause: Cause,
    tolerance: Number,
    end: Number | None,
    repaired: Iterable[str],
    holds: bool,
) -> Run | None:
    """A rerun of a log whose sound keys were set aside. A log that is given as rows keeps all."""
    whole = replace(log, events=log.rows, is_table=False)
    return blame(contracts, whole, cause=cause, end=end, inputs=0, tolerance=tolerance).run(
        repaired, holds
    )


class _Inquiry:
    def __init__(
        self, world: Reconstruction, cause: Cause, limit: int | None, budget: Budget
    ) -> None:
        self._world, self._forest = world, world.forest
        self._cause, self._limit, self._budget = cause, limit, budget
        self._removes: Counter[int] = Counter()  # violations, by the bit of the repair
        self.witness = Witness(world, cause)

    def named(self, causes: Found) -> list[Names]:
        order = self._forest.bits
        sets = map(self._forest.names, causes.sets)
        return sorted(sets, key=lambda names: (len(names), [order[name] for name in names]))

    def judge(self, all_checks: list[Check]) -> tuple[list[PropertyViolation], Found]:
        """Each violation apart, and the causes of all that are not the design's."""
        slices = {c: Slice(self._world, c.formula) for c in all_checks if c.in_log is not None}
        failed = [check for check in slices if not check.in_log]
        # What even a repair of everyone may not cure decides which checks count overall.
        doubtful = {c: self._search(slices[c]) for c in failed if not self._is_curable(slices[c])}
        by_design = {c for c, causes in doubtful.items() if self._is_design(c, slices[c], causes)}
        self.witness.judged = [part for check, part in slices.items() if check not in by_design]
        if self._world.scheduled:
            self.witness.judged += [Slice(self._world, True, [r]) for r in self._forest.roots]
        overall = Found([], True)
        if len(by_design) < len(failed):
            overall = self._overall({slices[check] for check in failed})
        if not all(causes.is_complete or causes.sets for causes in doubtful.values()):
            overall = Found([], False)
        self._warn_of_starving([slices[check] for check in failed])
        violations = []
        for check in failed:
            causes = Found([], True)
            if check not in by_design:
                causes = doubtful.get(check) or self._search(slices[check])
                self._count_removals(slices[check], causes)
            at = self._forest.event(check.anchor)
            violations.append(
                PropertyViolation(
                    check.property.name,
                    at,
                    self.named(causes),
                    causes.is_complete,
                    check in by_design,
                    partial(self.witness.explain, slices[check], check.anchor),
                    statement(check.property, self._forest.unit),
                    tuple(at.time + due for due in due_times(check.property.formula)),
                )
            )
        return violations, overall

    def _count_removals(self, part: Slice, causes: Found) -> None:
        if self._cause == "sufficient":
            alone = [bit for bit in self._forest.bits.values() if bit & part.breached]
            with suppress(BudgetError):
                cures = [bit for bit in alone if is_cured(part, "necessary", bit, self._budget)]
                self._removes.update(cures)
        else:
            self._removes.update(mask for mask in causes.sets if mask.bit_count() == 1)

    def repairs(self, violations: list[PropertyViolation]) -> list[Repair]:
        """Each faulty component's repair, the best first. Ties go to the one with more breaches."""
        blamed = Counter(name for violation in violations for name in violation.blamed)
        breaches = Counter(node.type[0] for node in self._forest.breaches)
        bits = self._forest.bits
        repairs = [Repair(name, self._removes[bit], blamed[name]) for name, bit in bits.items()]
        return sorted(repairs, key=lambda r: (-r.removes, -r.blamed, -breaches[r.component]))

    def _search(self, part: Slice) -> Found:
        if not part.breached:
            return Found([], True)
        return minimal_causes([part], self._cause, self._limit or SETS_FOR_ONE, self._budget)

    def _is_curable(self, part: Slice) -> bool:
        try:
            everyone = self._forest.everyone
            return bool(part.breached) and is_cured(part, self._cause, everyone, self._budget)
        except BudgetError:
            return False

    def _is_design(self, check: Check, part: Slice, causes: Found) -> bool:
        if not part.breached:
            return True
        if not causes.is_complete:
            return False
        if not causes.sets or self._cause == "sufficient":
            self._refuse_starved(part, f"{check.property.name} fails")
        return causes.sets == ([0] if self._cause == "sufficient" else [])

    def _refuse_starved(self, part: Slice, context: str) -> None:
        budget, forest = Budget(None), self._forest
        if part.is_empty(forest.everyone, budget):
            alone = sum(bit for bit in forest.bits.values() if part.is_empty(bit, budget))
            names = " and ".join(forest.names(alone or part.involved & self._world.scheduled))
            raise InputError(
                f"{context}, but there is no reconstruction: after "
                f"{decimal_text(forest.grid.time(part.span[0]))}, the scheduler gives {names} no "
                "window in which to keep its contract"
            )

    def _warn_of_starving(self, failed: list[Slice]) -> None:
        with suppress(BudgetError):
            for name, bit in self._forest.bits.items() if self._world.scheduled else ():
                if any(part.is_empty(bit, self._budget) for part in failed):
                    self._forest.warnings.append(
                        f"the scheduler gives {name} no window in which to keep its contract, so "
                        "repairing it alone has no reconstruction, and is no cause"
                    )

    def _overall(self, failed: set[Slice]) -> Found:
        """A repair must also break no check that held, unless correct components can break it."""
        cause, everyone = self._cause, self._forest.everyone
        budget = Budget(0.7 * self._budget.remaining)  # the rest is for each violation apart
        try:
            counted = [
                part
                for part in self.witness.judged
                if part in failed
                or (not part.involved and cause != "necessary")
                or (part.involved and is_cured(part, cause, everyone, budget))
                or part.formula is True
            ]
            if cause != "necessary":
                counted = merged(self._world, counted)
            counted = [part for part in counted if part.involved]
            causes = minimal_causes(counted, cause, self._limit or SETS_FOR_ALL, budget)
        except BudgetError:
            return Found([], False)
        for part in counted if causes.is_complete and not causes.sets else ():
            self._refuse_starved(part, "a property fails")
        return causes
