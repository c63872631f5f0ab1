"""The CTL checker: fixed points over BDDs, and the runs that show why a formula fails.

A run may end in a state without a successor. Invariants count such states; only EG needs a run
without end.

Where transitions take time, one checker finds the states in which a formula is sure to hold, and
its dual those in which it may. A verdict needs the two to agree.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from stethos.model import TRUE, And, Formula, Not, Or
from stethos.model.formula import conjuncts
from stethos.verify.ctl import RECOVERABLE, Temporal, existential, operators, temporal
from stethos.verify.symbolic import Bdd, State, Symbolic
from stethos.verify.timing import Timing, TimingError, is_on_time, lasting


class Path(NamedTuple):
    """A run as a list of states."""

    states: list[State]
    loop: int | None = None  # the earlier state that the last one repeats


class CtlChecker:
    """A CTL model checker over BDDs."""

    def __init__(self, symbolic: Symbolic, dual: "CtlChecker | None" = None) -> None:
        self._bdds = symbolic
        self._known: dict[Formula, Bdd] = {}
        self._is_timed = symbolic.model.is_timed
        self._is_strict = self._is_timed and not dual  # it follows only the runs that are sure
        self.dual: CtlChecker = dual or (CtlChecker(symbolic, self) if self._is_timed else self)

    @cached_property
    def _timing(self) -> Timing:
        return Timing(self._bdds)

    def states(self, formula: Formula) -> Bdd:
        """The states in which a formula holds."""
        bdds = self._bdds
        if isinstance(formula, Not):
            return ~self.dual.states(formula.operand)
        if isinstance(formula, And | Or):
            return (bdds.all if isinstance(formula, And) else bdds.any)(
                map(self.states, formula.operands)
            )
        if not isinstance(formula, Temporal):
            return bdds.formula(formula)
        if formula not in self._known:
            basic = self._basic(formula)
            self._known[formula] = (
                self._fixed_point(formula) if basic is formula else self.states(basic)
            )
        return self._known[formula]

    def _basic(self, formula: Temporal) -> Formula:
        """As `existential`. A run is sure to be endless once no timed transition is under way."""
        body = formula.operands[0]
        if formula.op == "EG" and self._is_strict and self._timing.calm not in conjuncts(body):
            return temporal("EU", body, temporal("EG", body & self._timing.calm))
        return existential(formula)

    def modes_of(self, states: Bdd, may_wait: bool = False) -> Bdd:
        """The modes in which a run can have one of these states."""
        sure = self._timing.sure(states, may_wait) if self._is_strict else states
        return self._bdds.modes_of(sure)

    def _fixed_point(self, formula: Temporal) -> Bdd:
        bdds = self._bdds
        relation = bdds.quiet_steps() if formula.op == RECOVERABLE else bdds.steps()
        goal = self.states(formula.operands[-1])
        if formula.op == "EX":
            return bdds.into(self.modes_of(goal), relation)
        if formula.op == "EG":
            deadlines = self._timing.deadlines
            return lasting(goal, lambda later: bdds.into(self.modes_of(later), relation), deadlines)
        through = self.states(formula.operands[0]) if formula.op == "EU" else bdds.true
        return self.leading_to(goal, through, relation)

    def leading_to(self, goal: Bdd, through: Bdd, relation: Bdd) -> Bdd:
        """The states from which a run comes `through` to the goal."""
        leading = goal
        modes = None
        while (wider := self.modes_of(leading, may_wait=True)) != modes:
            modes = wider
            leading = goal | through & self._bdds.into(modes, relation)
        return leading

    def holds(self, formula: Formula, one_start: bool = False) -> bool:
        """In every initial state or, with `one_start`, in some. It may raise a `TimingError`."""
        sought = formula if one_start else ~formula
        if not self.dual._has_start(sought):
            return not one_start
        if self._is_timed and not self._has_start(sought):
            raise TimingError
        return one_start

    def _has_start(self, formula: Formula) -> bool:
        """Whether a formula holds in some initial state."""
        bdds = self._bdds
        inner = formula.operand if isinstance(formula, Not) else formula
        is_reach = isinstance(inner, Temporal) and inner.op == ("EF" if inner is formula else "AG")
        if isinstance(inner, Temporal) and is_reach and not self._is_strict:
            body = inner.operands[0] if inner is formula else ~inner.operands[0]
            return not bdds.is_empty(bdds.reachable() & self.states(body))
        return self.modes_of(bdds.initial() & self.states(formula), is_reach).satisfiable()

    def counterexample(self, formula: Formula) -> Path:
        """For an invariant it is a shortest run, and for liveness a lasso."""
        path = self._show(~formula, self._bdds.initial() & self.states(~formula), {})
        if not is_on_time(self._bdds.model, [path.states]):
            raise TimingError("the shortest has an order of events that the delays rule out")
        return path

    def comes_to(self, goal: Bdd) -> bool:
        """Whether a run without a fault comes to one of these states."""
        leading = self.leading_to(goal, self._bdds.true, self._bdds.quiet_steps())
        return (self.modes_of(leading, may_wait=True) & self._bdds.initial()).satisfiable()

    def _show(self, formula: Formula, start: Bdd, like: State) -> Path:
        """A run from `start`, where the formula holds, as far as a run shows it."""
        bdds = self._bdds
        is_negated = isinstance(formula, Not)
        inner = formula.operand if isinstance(formula, Not) else formula
        checker = self.dual if is_negated else self
        if isinstance(inner, Temporal) and (basic := checker._basic(inner)) is not inner:
            return self._show(~basic if is_negated else basic, start, like)
        if isinstance(inner, Not):
            return self._show(inner.operand, start, like)
        if isinstance(inner, And | Or) and operators(inner):
            parts = [~operand if is_negated else operand for operand in inner.operands]
            if isinstance(inner, Or) != is_negated:
                part = next(p for p in parts if not bdds.is_empty(start & self.states(p)))
                return self._show(part, start & self.states(part), like)
            shown = [self._show(part, start, like) for part in parts if operators(part)]
            return max(shown, key=lambda path: len(path.states))
        if is_negated or not isinstance(inner, Temporal):
            return Path([self.calmest(start, like)])
        goal = inner.operands[-1]
        if inner.op == "EG":
            return self._lasso(start, self.states(inner), like)
        relation = bdds.quiet_steps() if inner.op == RECOVERABLE else bdds.steps()
        through = self.states(inner.operands[0] if inner.op == "EU" else TRUE)
        rings = [start, bdds.after(start, relation)]
        if inner.op != "EX":
            rings = self.approach(bdds.rings(start, relation, through), self.states(goal))
        rest = self._show(goal, rings[-1] & self.states(goal), like)
        lead = self.back([ring & through for ring in rings[:-1]], rest.states[0], relation)
        return Path(lead + rest.states, None if rest.loop is None else rest.loop + len(lead))

    def approach(self, rings: Iterable[Bdd], goal: Bdd) -> list[Bdd]:
        """The rings up to the first that meets the goal, or all of them."""
        taken = []
        for ring in rings:
            taken.append(ring)
            if not self._bdds.is_empty(ring & goal):
                break
        return taken

    def back(self, rings: list[Bdd], last: State, relation: Bdd) -> list[State]:
        """A state from each ring, such that they lead on to `last`."""
        bdds = self._bdds
        states = [last]
        for ring in reversed(rings):
            modes = bdds.of(states[0], bdds.modes)
            states.insert(0, self.calmest(ring & bdds.into(modes, relation), states[0]))
        return states[:-1]

    def calmest(self, states: Bdd, like: State) -> State:
        """A state with few faults, since each needless one would distract."""
        bdds = self._bdds
        parts = bdds.model.components.values()
        for few in bdds.few_faults():
            fewer = states & few
            if not bdds.is_empty(fewer):
                states = fewer
                break
        return bdds.pick(states, like or {p.variable: p.initial_modes[0] for p in parts})

    def _lasso(self, start: Bdd, staying: Bdd, like: State) -> Path:
        bdds = self._bdds
        relation = self._bdds.steps()
        states = [self.calmest(start, like)]
        while True:
            here = bdds.of(states[-1], bdds.order)
            onward = bdds.rings(bdds.after(here, relation), relation, staying)
            rings = [ring & staying for ring in self.approach(onward, here)]
            while bdds.is_empty(rings[-1]):
                rings.pop()
            is_closed = not bdds.is_empty(rings[-1] & here)
            # Where no run comes back, go as far as possible: that leaves this part of the graph.
            last = states[-1] if is_closed else self.calmest(rings[-1], states[-1])
            loop = len(states) - 1
            states += [*self.back(rings[:-1], last, relation), last]
            if is_closed:
                return Path(states, loop)
