"""A rule base, learned from cases."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from stethos._base.files import PathLike
from stethos._base.options import is_in_memory, option
from stethos.errors import InputError, Location
from stethos.rules import Case, RuleBase, learn_scores, learn_tree, read_cases
from stethos.rules.cases import encode
from stethos.rules.engine import Engine
from stethos.trace import ReadOptions

FOLDS = 5
MAX_NUMBERED_SOLUTIONS = 50
"""A label with more different numbers than this, or with many fractions, is a measurement."""

_METHODS: dict[str, Callable[[Sequence[Case]], RuleBase]] = {
    "scores": learn_scores,
    "tree": learn_tree,
}


def learn_rules(
    sources: Sequence[Case | PathLike],
    method: str = "scores",
    solution_column: str | None = None,
    reading: ReadOptions | None = None,
) -> tuple[RuleBase, dict[str, int], dict[str, Any]]:
    """The rule base, the counts of its cases, solutions and rules, and its held-out accuracy."""
    if method not in _METHODS:
        raise InputError(f"the method {method!r} is none of {', '.join(_METHODS)}")
    cases = []
    files = []
    for source in sources:
        if isinstance(source, Case):
            cases.append(source)
        else:
            cases += read_cases(source, solution_column=solution_column, reading=reading)
            files += [] if is_in_memory(source) else [str(source)]
    where = Location(", ".join(files)) if files else None
    _refuse_measurement(cases, where)
    try:
        base = _METHODS[method](cases)
    except InputError as error:
        raise InputError(error.cause, where) from None
    if not base.rules:
        cause = "no finding tells the solutions apart, so no rule is learned; give more cases"
        raise InputError(cause, where)
    counts = {"cases": len(cases), "solutions": len(base.solutions), "rules": len(base.rules)}
    return base, counts, {"accuracy": _accuracy(cases, _METHODS[method]), "held_out": "cases"}


def _refuse_measurement(cases: Sequence[Case], where: Location | None) -> None:
    solutions = {name for case in cases for name in case.solutions}
    try:
        numbers = [float(name.replace(",", ".")) for name in solutions]
    except ValueError:
        return
    fractions = sum(not number.is_integer() for number in numbers)
    are_mostly_unique = len(numbers) > max(10, len(cases) / 2)
    if len(numbers) > MAX_NUMBERED_SOLUTIONS or fractions > 5 or are_mostly_unique:
        raise InputError(
            f"the solutions are {len(numbers):,} different numbers, so that column is a continuous "
            f"signal; name another with {option('solution_column')}, or learn a detector, NAME.stx",
            where,
        )


def _accuracy(cases: Sequence[Case], learn: Callable[[Sequence[Case]], RuleBase]) -> float | None:
    """The share of cases for which rules learned from the others establish just their solutions.

    Each solution's cases are held out in blocks, since neighbouring rows may be near copies.
    """
    groups: dict[tuple[str, ...], list[Case]] = {}
    for case in cases:
        groups.setdefault(tuple(case.solutions), []).append(case)
    folded = [
        (i * FOLDS // len(group), case) for group in groups.values() for i, case in enumerate(group)
    ]
    right = 0
    for fold in range(FOLDS):
        unseen = [case for its_fold, case in folded if its_fold == fold]
        try:
            base = learn([case for its_fold, case in folded if its_fold != fold])
        except InputError:
            return None
        right += _right(base, unseen) if unseen else 0
    return right / len(cases)


def _right(base: RuleBase, cases: Sequence[Case]) -> int:
    """An answer that no case of the base's gave counts as unknown."""

    @cache
    def is_known(question: str, answer: str) -> bool:
        try:
            encode(base.questions, [{question: answer}])
        except InputError:
            return False
        return True

    findings = [{q: a for q, a in case.findings.items() if is_known(q, a)} for case in cases]
    established = Engine(base).run(encode(base.questions, findings)).established
    answers = (
        {name for name, is_in in zip(base.solutions, flags, strict=True) if is_in}
        for flags in established.T
    )
    return sum(answer == set(case.solutions) for answer, case in zip(answers, cases, strict=True))
