"""Scores many cases at once.

Each different condition is evaluated once, over all cases, in three values: 0 is false, 1 is
unknown and 2 true, so NOT of an unanswered question does not fire. The scores are then one
product of a matrix of points with the matrix of conditions that fired. Covering lists are rated
from the same conditions.
"""

import copy
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stethos._base.threads import one_thread
from stethos.rules.cases import Answers, code_of, encode
from stethos.rules.knowledge import Knowledge
from stethos.rules.parts import (
    CATEGORIES,
    ROLE_MARKS,
    STATES,
    THRESHOLDS,
    Arithmetic,
    Condition,
    Relation,
    Rule,
    Thresholds,
)
from stethos.system import Value

# Rating a solution by its covering list, as d3web's default algorithm for XCL does.
#
# A list has the findings that its solution would explain. Of those that the case answers, the
# weighted share that holds is the solution's coverage.

_EXCLUDED, _UNCLEAR, _SUGGESTED, _ESTABLISHED = range(len(STATES))


class RelationCases(NamedTuple):
    """A relation, with the cases in which its finding holds and those in which it does not."""

    relation: Relation
    holds: NDArray[np.bool_]
    fails: NDArray[np.bool_]


def rate_list(evidence: Iterable[RelationCases], limits: Thresholds, cases: int) -> tuple[Any, Any]:
    """For each case, the solution's position in `STATES`, and its coverage."""
    matched = np.zeros(cases)
    answered = np.zeros(cases)
    total = 0.0
    is_contradicted = np.zeros(cases, bool)
    is_proven = np.zeros(cases, bool)
    has_necessary = np.ones(cases, bool)
    for (role, weight), holds, fails in evidence:
        if role == "contradicting":
            is_contradicted |= holds
        elif role == "sufficient":
            is_proven |= holds
        else:
            matched += weight * holds
            answered += weight * (holds | fails)
            total += weight
        if role == "necessary":
            has_necessary &= holds
    coverage = np.divide(matched, answered, out=np.zeros(cases), where=matched > 0)
    is_supported = answered / (total or 1) >= limits.support
    is_covered = is_supported & (coverage >= limits.established)
    is_likely = is_supported & (coverage >= limits.suggested)
    states = np.select(
        [is_contradicted, is_proven | (is_covered & has_necessary), is_covered | is_likely],
        [_EXCLUDED, _ESTABLISHED, _SUGGESTED],
        _UNCLEAR,
    )
    return states, coverage


def merged(first: Any, second: Any) -> Any:
    """Of two methods' states, an exclusion wins, and otherwise the higher."""
    is_excluded = (first == _EXCLUDED) | (second == _EXCLUDED)
    return np.where(is_excluded, _EXCLUDED, np.maximum(first, second))


# Stands in for N7's minus infinity, which a matrix product would turn into NaN.
VETO = -1e12

_OPERATORS: dict[str, Any] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
}
_OPERATORS |= {">=": operator.ge, "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_LADDER = np.maximum(VETO, sorted(CATEGORIES.values()))


class Rating(NamedTuple):
    """A solution's state and score in one case."""

    state: str
    score: float  # its points, or its coverage if it has only a covering list
    rules: list[Rule]  # that fired for it


class RuleScores(NamedTuple):
    """What the rules gave. Each array has a column a case."""

    sums: NDArray[np.float64]  # of each solution's points
    scores: NDArray[np.float64]
    fired: NDArray[np.bool_]  # for each different condition
    answers: Answers  # with the derived ones
    states: NDArray[np.intp]  # positions in `STATES`, by points and covering lists together

    @property
    def established(self) -> NDArray[np.bool_]:
        """For each solution and case, whether it is established."""
        return np.asarray(self.states == STATES.index("established"))


class Engine:
    """A rule base, ready to score cases.

    With `dialog`, an answer counts only if the first questions or an indication ask for it.
    """

    def __init__(self, base: Knowledge, dialog: bool = False) -> None:
        self.base = base
        self.dialog = dialog
        rules = base.rules
        self._rows = {name: i for i, name in enumerate(base.questions)}
        self._solutions = {name: i for i, name in enumerate(base.solutions)}
        places: dict[Condition, int] = {}
        self.condition_of = np.array(
            [places.setdefault(r.condition, len(places)) for r in rules], int
        )
        self._lists: dict[str, list[int]] = {}  # each solution's entries
        self._negation_of = {}  # an entry's finding also counts where it is false
        for i, rule in enumerate(rules):
            if rule.kind == "covering":
                self._lists.setdefault(rule.target, []).append(i)
                negation = Condition("not", parts=(rule.condition,))
                self._negation_of[i] = places.setdefault(negation, len(places))
        self._conditions = list(places)
        self._has_points = {rule.target for rule in rules if rule.kind == "scoring"}
        self.solution_of = np.array(
            [self._solutions[rule.target] if rule.rates_solution else -1 for rule in rules], int
        )
        self.points = np.maximum(
            VETO, [CATEGORIES[str(r.value)] if r.kind == "scoring" else 0 for r in rules]
        )
        self._others = {i: rule for i, rule in enumerate(rules) if rule.kind != "scoring"}
        self._apriori = np.array(list(base.solutions.values()))
        stage_of = {
            derived: k for k, stage in enumerate(base.derived, start=1) for derived in stage
        }
        # The conditions that can be evaluated once each number of stages is done.
        self._ready: list[list[int]] = [[] for _ in range(len(base.stages) + 1)]
        for i, condition in enumerate(self._conditions):
            subjects = map(base.subject_of, condition.tests())
            self._ready[max(stage_of.get(subject, 0) for subject in subjects)].append(i)

    def without(self, rules: Sequence[int] | NDArray[np.intp]) -> Self:
        """A copy that lacks the rules at these positions."""
        changed = copy.copy(self)
        changed.points = self.points.copy()
        changed.points[np.asarray(rules, int)] = 0
        gone = set(np.intersect1d(rules, list(self._others)).tolist())
        changed._others = {i: rule for i, rule in self._others.items() if i not in gone}
        return changed

    def altered(self, rules: Sequence[int] | NDArray[np.intp], rng: np.random.Generator) -> Self:
        """A copy in which these rules are wrong.

        A score moves one or two categories. Any other rule gets another answer, question or
        role, and a number changes by up to half.
        """
        changed = copy.copy(self)
        rules = np.asarray(rules, int)
        scoring = rules[self.points[rules] != 0]
        places = np.searchsorted(_LADDER, self.points[scoring])
        moves = rng.choice([-2, -1, 1, 2], len(scoring))
        moves[(places + moves < 0) | (places + moves >= len(_LADDER))] *= -1
        changed.points = self.points.copy()
        changed._others = dict(self._others)
        changed.points[scoring] = _LADDER[places + moves]
        for i in np.intersect1d(rules, list(self._others)).astype(int).tolist():
            rule = self._others[i]
            if isinstance(rule.value, Relation):
                role = _another(list(ROLE_MARKS), rule.value.role, rng)
                changed._others[i] = rule._replace(value=rule.value._replace(role=role))
            elif rule.kind == "indication":
                changed._others[i] = rule._replace(
                    target=_another(list(self._rows), rule.target, rng)
                )
            elif answers := self.base.questions[rule.target].answers:
                changed._others[i] = rule._replace(value=_another(answers, str(rule.value), rng))
            else:
                changed._others[i] = rule._replace(
                    value=Arithmetic("*", rule.value or 0.0, rng.uniform(0.5, 1.5))
                )
        return changed

    def rate(self, findings: Mapping[str, Value | None]) -> dict[str, Rating]:
        """Every solution's rating in one case, with the rules that gave it."""
        run = self.run(encode(self.base.questions, [findings]))
        ratings = {
            name: Rating(STATES[state], -np.inf if total < VETO / 2 else float(score), [])
            for name, state, score, total in zip(
                self._solutions, run.states[:, 0], run.scores[:, 0], run.sums[:, 0], strict=True
            )
        }
        is_rating = self.points != 0
        is_rating[[i for i in self._negation_of if i in self._others]] = True
        for i in np.flatnonzero(run.fired[self.condition_of, 0] & is_rating):
            ratings[self.base.rules[i].target].rules.append(self.base.rules[i])
        return ratings

    def can_judge(self, findings: Mapping[str, Value | None]) -> bool:
        """Whether these answers decide any rule that scores a solution, or a list may use them."""
        run = self.run(encode(self.base.questions, [findings]))
        truths: dict[Condition, Any] = {}
        scoring = (self._conditions[at] for at in self.condition_of[self.points != 0])
        return bool(self._lists) or any(
            self._truth(condition, run, truths)[0] != 1 for condition in scoring
        )

    def scored(self, sums: NDArray[np.float64], solutions: Any) -> NDArray[np.float64]:
        """These solutions' scores, from their sums of points and their aprioris."""
        apriori = self._apriori[solutions, None]
        return np.asarray(np.where(apriori > 0, sums * apriori, sums + apriori))

    def run(self, answers: Answers, unchanged: RuleScores | None = None) -> RuleScores:
        """Score cases. `unchanged` scored the same answers, so its conditions on them are kept."""
        if not self.dialog:
            return self._derive(answers, unchanged)
        parts = self.base.parts
        asked = np.zeros(answers.shape, bool)
        asked[self._members(parts.start) if parts.start else slice(None)] = True
        while True:
            run = self._derive(np.where(asked, answers, np.nan), None)
            before = asked.sum()
            for i, rule in self._others.items():
                if rule.kind == "indication":
                    asked[self._members([rule.target])] |= run.fired[self.condition_of[i]]
            if asked.sum() == before:
                return run

    def _members(self, names: list[str]) -> list[int]:
        members = list(names)
        for name in members:
            members += [
                member for member in self.base.parts.groups.get(name, ()) if member not in members
            ]
        return [self._rows[name] for name in members if name in self._rows]

    def _derive(self, given: Answers, unchanged: RuleScores | None) -> RuleScores:
        shape = (len(self._solutions), given.shape[1])
        width = len(self._conditions)
        fired = unchanged.fired.copy() if unchanged else np.zeros((width, shape[1]), bool)
        run = RuleScores(
            np.zeros(shape), np.zeros(shape), fired, given.copy(), np.ones(shape, np.intp)
        )
        cells = np.maximum(self.solution_of, 0) * width + self.condition_of
        weights = np.bincount(cells, self.points, shape[0] * width).reshape(shape[0], width)
        truths: dict[Condition, Any] = {}
        for done, stage in enumerate([(), *self.base.derived]):
            if solutions := [self._solutions[name] for name, is_solution in stage if is_solution]:
                with one_thread():
                    run.sums[solutions] = weights[solutions] @ fired
                run.scores[solutions] = self.scored(run.sums[solutions], solutions)
                run.states[solutions] = _state(run.scores[solutions])
            for name, is_solution in stage:
                if not is_solution:
                    self._abstract(name, run)
                elif name in self._lists:
                    self._cover(name, run)
            for i in self._ready[done] if done or not unchanged else ():
                fired[i] = self._truth(self._conditions[i], run, truths) == 2
        return run

    def _cover(self, solution: str, run: RuleScores) -> None:
        """Join the rating by a solution's covering list to that by its points."""
        evidence = [
            RelationCases(
                rule.value, run.fired[self.condition_of[i]], run.fired[self._negation_of[i]]
            )
            for i in self._lists[solution]
            if (rule := self._others.get(i)) and isinstance(rule.value, Relation)
        ]
        limits = self.base.parts.thresholds.get(solution, Thresholds())
        states, coverage = rate_list(evidence, limits, run.fired.shape[1])
        row = self._solutions[solution]
        if solution in self._has_points:
            run.states[row] = merged(run.states[row], states)
        else:
            run.states[row] = states
            run.scores[row] = coverage

    def _abstract(self, name: str, run: RuleScores) -> None:
        """A given answer stands. Rules that disagree leave the question unanswered."""
        question = self.base.questions[name]
        row = run.answers[self._rows[name]]
        derived = np.full(len(row), np.nan)
        clash = np.zeros(len(row), bool)
        for i, rule in self._others.items():
            if rule.kind != "abstraction" or rule.target != name:
                continue
            value = (
                self._number(rule.value, run)
                if question.kind == "num"
                else code_of(question, str(rule.value))
            )
            fires = run.fired[self.condition_of[i]] & np.isfinite(value)
            if question.kind == "mc":
                value = np.nan_to_num(derived).astype(np.int64) | int(value)
            else:
                clash |= fires & ~np.isnan(derived) & (derived != value)
            derived = np.where(fires, value, derived)
        row[:] = np.where(np.isnan(row) & ~clash, derived, row)

    def _number(self, operand: Any, run: RuleScores) -> Any:
        if not isinstance(operand, Arithmetic):
            return run.answers[self._rows[operand]] if isinstance(operand, str) else operand
        with np.errstate(all="ignore"):
            return _OPERATORS[operand.op](
                self._number(operand.left, run), self._number(operand.right, run)
            )

    def _truth(self, condition: Condition, run: RuleScores, truths: dict[Condition, Any]) -> Any:
        if condition not in truths:
            parts = [self._truth(part, run, truths) for part in condition.parts]
            joins = {"and": np.minimum.reduce, "or": np.maximum.reduce, "not": lambda p: 2 - p[0]}
            truths[condition] = joins[condition.op](parts) if parts else self._test(condition, run)  # type: ignore[operator]
        return truths[condition]

    def _test(self, test: Condition, run: RuleScores) -> Any:
        if self.base.subject_of(test).is_solution:
            states = run.states[self._solutions[test.subject]]
            return np.int8(2) * (states == STATES.index(str(test.value)))
        question = self.base.questions[test.subject]
        row = run.answers[self._rows[test.subject]]
        if test.op == "known":
            holds = ~np.isnan(row)
        elif question.kind == "num":
            holds = _OPERATORS[test.op](row, test.value)
        elif question.kind == "oc":
            holds = row == question.answers.index(str(test.value))
        else:
            holds = (
                np.nan_to_num(row).astype(np.int64) >> question.answers.index(str(test.value)) & 1
                > 0
            )
        return np.int8(2) * holds + np.isnan(row)


def _state(scores: Any) -> Any:
    return np.searchsorted(THRESHOLDS, scores, side="right")


def _another(options: Sequence[str], taken: str, rng: np.random.Generator) -> str:
    others = [option for option in options if option != taken] or [taken]
    return others[rng.integers(len(others))]
