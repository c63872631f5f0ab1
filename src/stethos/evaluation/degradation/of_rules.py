"""Torture tests on a rule base, with all its cases at once."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import numpy as np

from stethos.errors import InputError
from stethos.evaluation.degradation.background import Background, chosen
from stethos.evaluation.degradation.study import Scores, f_measure, retrieval
from stethos.rules import Case, Engine, RuleBase
from stethos.rules.cases import Answers, encode, translated
from stethos.rules.engine import RuleScores
from stethos.rules.parts import THRESHOLDS, Condition, Question

# The pre-analysis of a rule base and its cases: whether a study of them would mislead.

FEW_CASES = 5
FEW_FINDINGS = 10
FEW_RULES = 5
MANY_CHAINED = 0.1


class Spread(NamedTuple):
    """A mean with its standard deviation."""

    mean: float
    deviation: float

    def __str__(self) -> str:
        return f"{self.mean:.1f} ± {self.deviation:.1f}"


class Analysis(NamedTuple):
    """The measures of a rule base and its cases, and the warnings that they give."""

    noc: Spread  # cases a solution
    nof: Spread  # findings a case
    nor: Spread  # rules a solution
    weighted_nor: Spread  # the same, with each rule counted by its conditions
    complexity: Spread  # conditions a rule
    rule_types: dict[str, int]
    suggested_protected: list[str]  # the inputs of abstraction and indication rules
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        """Its fields as JSON values."""
        return {k: v._asdict() if isinstance(v, Spread) else v for k, v in self._asdict().items()}


def _spread(values: Iterable[float]) -> Spread:
    listed = list(values) or [0]
    return Spread(fmean(listed), pstdev(listed))


def _conditions(condition: Condition) -> int:
    """A range of one question is one condition."""
    ends = [(part.subject, part.op[0]) for part in condition.parts]
    is_range = condition.op == "and" and ends == [(ends[0][0], ">"), (ends[0][0], "<")]
    return 1 if is_range or not ends else sum(map(_conditions, condition.parts))


def analyse(base: RuleBase, cases: Sequence[Case]) -> Analysis:
    """Measure a rule base and its cases, and say where a study of them would mislead."""
    per_solution = Counter(name for case in cases for name in case.solutions)
    scoring = [rule for rule in base.rules if rule.rates_solution]
    rules = Counter(rule.target for rule in scoring)
    weighted = Counter[str]()
    for rule in scoring:
        weighted[rule.target] += _conditions(rule.condition)
    types = Counter("categorical" if r.value in ("P7", "N7") else r.kind for r in base.rules)
    chained = [rule for rule in base.rules if not rule.rates_solution]
    tested = {base.subject_of(test) for rule in chained for test in rule.condition.tests()}
    derived = {subject for stage in base.derived for subject in stage}
    noc = _spread(per_solution[s] for s in base.solutions)
    nof = _spread(len(c.findings) for c in cases)
    nor = _spread(rules[name] for name in base.solutions)
    untested = sum(not per_solution[name] for name in base.solutions)
    unsolved = sum(not case.solutions for case in cases)
    warnings = []
    if noc.mean < FEW_CASES:
        warnings.append(
            f"with {noc.mean:.1f} cases a solution, results may not carry over to other cases"
        )
    if noc.deviation > noc.mean:
        warnings.append(f"cases are unevenly spread over the solutions ({noc})")
    if untested:
        warnings.append(f"the study says nothing of the solutions that have no case ({untested})")
    if unsolved:
        warnings.append(f"the cases that expect no solution ({unsolved}) do not count in recall")
    if nof.mean < FEW_FINDINGS:
        warnings.append(f"with {nof.mean:.1f} findings a case, one more deletion is a large step")
    if nor.mean < FEW_RULES or nor.deviation > nor.mean:
        warnings.append(f"rules are few or unevenly spread over the solutions ({nor})")
    if len(chained) > MANY_CHAINED * len(base.rules):
        warnings.append(
            f"{len(chained)} abstraction and indication rules let one input change much of a case; "
            "consider protecting their inputs"
        )
    return Analysis(
        noc,
        nof,
        nor,
        _spread(weighted[name] for name in base.solutions),
        _spread(_conditions(rule.condition) for rule in base.rules),
        dict(types),
        sorted(subject.name for subject in tested - derived),
        warnings,
    )


# Torture tests on a rule base, with all its cases at once.


class RuleTrials:
    """A rule base with its cases. One that it cannot read is left out, and named in `rejected`."""

    def __init__(
        self,
        base: RuleBase,
        cases: Sequence[Case],
        background: Background | None = None,
        dialog: bool = False,
    ) -> None:
        self.cases: list[Case] = []
        self.rejected: list[str] = []
        for case in cases:
            try:
                self.cases.append(base.checked(case))
            except InputError as error:
                self.rejected.append(f"{case.name}: {error}")
        if not any(case.solutions for case in self.cases):
            cause = (
                f", as in {self.rejected[0]}" if self.rejected else ", since none has a solution"
            )
            raise InputError(f"no case can be scored{cause}")
        self._questions = base.questions
        self._answers = encode(base.questions, [case.findings for case in self.cases])
        self._adopt(background or Background())
        self._use(Engine(base, dialog))

    def _adopt(self, background: Background) -> None:
        self._background = background
        offered = {name: question.answers for name, question in self._questions.items()}
        self._weights = background.weights(offered)[:, None] * ~np.isnan(self._answers)

    def with_background(self, background: Background) -> "RuleTrials":
        """The same trials under other background knowledge."""
        other = copy.copy(self)
        other._adopt(background)
        return other

    def _use(self, engine: Engine) -> None:
        self.engine = engine
        self.name = engine.base.name
        solutions = [set(case.solutions) for case in self.cases]
        self._expected = np.array(
            [[s in solution for solution in solutions] for s in engine.base.solutions]
        )
        self._counts = np.array(list(map(len, solutions)))
        self._uncorrupted: RuleScores | None = None

    @property
    def _whole(self) -> RuleScores:
        """The run without any corruption, made when it is first needed."""
        if self._uncorrupted is None:
            self._uncorrupted = self.engine.run(self._own(self._answers))
        return self._uncorrupted

    def for_rival(self, base: RuleBase) -> "RuleTrials":
        """Another base, which gets the same corrupted cases."""
        rival = copy.copy(self)
        rival._use(Engine(base, self.engine.dialog))
        return rival

    def _own(self, answers: Answers) -> Answers:
        questions = self.engine.base.questions
        return (
            answers
            if questions is self._questions
            else translated(answers, self._questions, questions)
        )

    def run(self, test: str, level: float, seed: Sequence[int]) -> Scores:
        """The scores with this share of the answers or rules corrupted."""
        rng = np.random.default_rng(seed)
        engine = self.engine
        if test.endswith("knowledge"):
            rules = np.flatnonzero(chosen(np.ones(len(engine.base.rules)), level, rng))
            engine = (
                engine.without(rules) if test.startswith("delete") else engine.altered(rules, rng)
            )
            return self._scores(engine.run(self._own(self._answers), self._whole))
        if test == "noisy-inputs":
            raise InputError("noisy-inputs is for sensors; for a rule base, use change-inputs")
        picked = chosen(self._weights, level, rng)
        wrong = np.nan if test == "delete-inputs" else self._mistaken(rng)
        return self._scores(engine.run(self._own(np.where(picked, wrong, self._answers))))

    def _scores(self, run: RuleScores) -> Scores:
        established = run.established
        scores = retrieval(
            (established & self._expected).sum(axis=0), established.sum(axis=0), self._counts
        )
        return scores | {"quality": 1 - scores["e_measure"]}

    def _mistaken(self, rng: np.random.Generator) -> Answers:
        pairs = zip(self._questions.values(), self._answers, strict=True)
        return np.array([self._wrong(question, row, rng) for question, row in pairs])

    def _wrong(self, question: Question, row: Answers, rng: np.random.Generator) -> Answers:
        """Another choice for one that was given, or a number off by 10% to 50% of its mean."""
        wrong = row.copy()
        draws = rng.random(len(row))
        if question.kind == "num":
            size = np.abs(row[~np.isnan(row)]).mean() if not np.isnan(row).all() else 0.0
            return np.asarray(
                row + (size or 1.0) * (0.1 + 0.4 * draws) * rng.choice([-1, 1], len(row))
            )
        name = question.name
        answers = question.answers
        for code in np.unique(row[~np.isnan(row)]).astype(int).tolist():
            given = (
                [code]
                if question.kind == "oc"
                else [i for i in range(len(answers)) if code >> i & 1]
            )
            options = [
                answers.index(other)
                if question.kind == "oc"
                else code & ~(1 << i) | 1 << answers.index(other)
                for i in given
                for other in self._background.mistakes(name, answers[i], answers)
            ]
            wrong[row == code] = np.take(options, (draws[row == code] * len(options)).astype(int))
        return wrong

    def importance(self) -> tuple[dict[str, float], dict[str, float]]:
        """The quality that is lost without each question, and without each rule."""
        engine = self.engine
        whole = self._scores(self._whole)["quality"]
        inputs = {}
        for row, name in enumerate(self._questions):
            answers = self._answers.copy()
            answers[row] = np.nan
            inputs[name] = whole - self._scores(engine.run(self._own(answers)))["quality"]
        tested = {test.subject for rule in engine.base.rules for test in rule.condition.tests()}
        covered = {rule.target for rule in engine.base.rules if rule.kind == "covering"}
        entangled = tested | covered
        rules = {}
        for i, rule in enumerate(engine.base.rules):
            if rule.kind == "scoring" and rule.target not in entangled:
                rules[str(rule)] = self._loss_without(i)
            else:
                run = engine.without([i]).run(self._own(self._answers), self._whole)
                rules[str(rule)] = whole - self._scores(run)["quality"]
        return inputs, rules

    def _loss_without(self, rule: int) -> float:
        """For a rule whose solution has no covering list and feeds no other: only it can change."""
        engine = self.engine
        run = self._whole
        s = self.engine.solution_of[rule]
        sums = run.sums[s] - engine.points[rule] * run.fired[engine.condition_of[rule]]
        change = 1 * (engine.scored(sums, s) >= THRESHOLDS[-1]) - (run.scores[s] >= THRESHOLDS[-1])
        if not change.any():
            return 0.0
        hits = (run.established & self._expected).sum(axis=0)
        established = run.established.sum(axis=0)
        after = f_measure(hits + change * self._expected[s], established + change, self._counts)
        return float((f_measure(hits, established, self._counts) - after).mean())
