"""A rule base's parts, checked against each other and ordered by what they derive."""

import math
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from stethos._base.names import find_name
from stethos.errors import InputError, Location, suggest
from stethos.rules.cases import Case, encode
from stethos.rules.parts import (
    CATEGORIES,
    STATES,
    Arithmetic,
    Condition,
    Parts,
    Relation,
    Rule,
    names_in,
)
from stethos.system import Catalog, Port

MAX_CHOICES = 52  # of a multiple-choice question, whose answer is a mask in a double
ESTABLISHED = "established"


class Subject(NamedTuple):
    """A question or a solution. One of each may have the same name."""

    name: str
    is_solution: bool


class Knowledge:
    """What the engine needs of a rule base."""

    def __init__(self, parts: Parts, name: str = "the rule base") -> None:
        self.name = name
        self.parts = parts
        self.questions = parts.questions
        self.solutions = parts.solutions
        self.rules = parts.rules
        for question in self.questions.values():
            if question.kind == "mc" and len(question.answers) > MAX_CHOICES:
                raise InputError(
                    f"{question.name!r} has over {MAX_CHOICES} choices", Location(name)
                )
        for rule in self.rules:
            self._check(rule)
        self.derived = self._derived()
        """What rules derive, in groups that depend only on the groups before."""
        self.stages = [tuple(subject.name for subject in stage) for stage in self.derived]
        """The names in `derived`."""

    def checked(self, case: Case) -> Case:
        """The case with this base's spelling of its solutions. What the base lacks is an error."""
        encode(self.questions, [session.findings for session in (*case.earlier, case)])
        ratings = dict(case.ratings)
        for name in (solution for solution in case.solutions if solution not in self.solutions):
            solution = find_name(name, self.solutions)
            if solution is None:
                raise InputError(f"unknown solution {name!r}{suggest(name, self.solutions)}")
            ratings[solution] = ratings.pop(name)
        return case._replace(ratings=ratings)

    def subject_of(self, test: Condition) -> Subject:
        """What a test reads. Of a question and a solution of one name, the question comes first."""
        question = self.questions.get(test.subject)
        is_state = question is None or (test.value in STATES and test.value not in question.answers)
        return Subject(test.subject, is_state and test.subject in self.solutions)

    def _check(self, rule: Rule) -> None:
        for test in rule.condition.tests():
            self._check_test(test, rule.where)
        known: Mapping[str, object] = self.solutions if rule.rates_solution else self.questions
        if rule.kind == "indication":
            known = {**known, **self.parts.groups}
        if rule.target not in known:
            what = "solution" if rule.rates_solution else "question"
            raise InputError(
                f"unknown {what} {rule.target!r}{suggest(rule.target, known)}", rule.where
            )
        if rule.kind == "scoring" and rule.value not in CATEGORIES:
            raise InputError(f"{rule.value!r} is no score; use P1 to P7 or N1 to N7", rule.where)
        if isinstance(rule.value, Relation):
            if not 0 <= rule.value.weight < math.inf:
                raise InputError("a finding's weight must be a number from 0 up", rule.where)
        elif isinstance(rule.value, Arithmetic):
            for name in [rule.target, *names_in(rule.value)]:
                self._check_test(Condition(">", name, 0.0), rule.where)
        elif rule.kind == "abstraction":
            self._check_test(Condition("=", rule.target, rule.value), rule.where)

    def _check_test(self, test: Condition, where: Location | None) -> None:
        question = None if self.subject_of(test).is_solution else self.questions.get(test.subject)
        if question is None and test.subject not in self.solutions:
            hint = suggest(test.subject, [*self.questions, *self.solutions])
            raise InputError(f"unknown question {test.subject!r}{hint}", where)
        if question and test.op == "known":
            return
        if question and question.kind == "num":
            if not isinstance(test.value, float):
                raise InputError(f"{test.subject!r} takes a number, not {test.value!r}", where)
            return
        answers = question.answers if question else STATES
        if test.op != "=" or test.value not in answers:
            hint = suggest(str(test.value), answers) or f"; it has {', '.join(answers[:12])}"
            raise InputError(
                f"{test.subject!r} has no answer {test.op} {test.value!r}{hint}", where
            )

    def _derived(self) -> list[tuple[Subject, ...]]:
        needs: dict[Subject, set[Subject]] = {Subject(name, True): set() for name in self.solutions}
        places: dict[Subject, Location | None] = {}
        for rule in (rule for rule in self.rules if rule.kind != "indication"):
            target = Subject(rule.target, rule.rates_solution)
            places.setdefault(target, rule.where)
            used = needs.setdefault(target, set())
            used.update(map(self.subject_of, rule.condition.tests()))
            if isinstance(rule.value, Arithmetic):
                used.update(Subject(name, False) for name in names_in(rule.value))
        order = TopologicalSorter({target: used & needs.keys() for target, used in needs.items()})
        try:
            order.prepare()
        except CycleError as error:
            cycle = error.args[1]
            where = next(place for target, place in places.items() if target in cycle)
            names = " → ".join(subject.name for subject in cycle)
            raise InputError(f"these are derived from each other: {names}", where) from None
        stages = []
        while stage := order.get_ready():
            stages.append(stage)
            order.done(*stage)
        return stages

    @property
    def catalog(self) -> Catalog:
        """Its questions as sensors, and its solutions as components."""
        ports = {
            name: Port("float") if kind == "num" else Port("string", answers)
            for name, kind, answers in self.questions.values()
        }
        return Catalog(Path(self.name).stem, dict.fromkeys(self.solutions, (ESTABLISHED,)), ports)
