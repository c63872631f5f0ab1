"""What holds of a model's timed transitions, however long each one takes.

The model has no clocks: a variable says freely whether a transition is due. So it has every real
run, and some that the times rule out. A verdict needs a proof that leaves those aside.
"""

from collections.abc import Callable, Sequence
from functools import partial

from stethos.errors import BudgetError
from stethos.model import FALSE, TRUE, Formula, Is
from stethos.model.formula import any_of, with_atoms
from stethos.model.parts import NOT_DUE
from stethos.system import STEP
from stethos.verify.symbolic import Bdd, Symbolic


class TimingError(BudgetError):
    """An answer that is open, as one that ran out of budget is."""

    def __init__(self, cause: str = "it rests on how long the timed transitions take") -> None:
        super().__init__(cause)


class Timing:
    """A model's timed transitions, as sets of states."""

    def __init__(self, bdds: Symbolic) -> None:
        self._bdds = bdds
        parts = bdds.model.components.values()
        timed = [(part, move) for part in parts for move in part.transitions if move.after]
        self.dues = {move.due for _, move in timed}
        taken = {move.due: Is(part.variable, move.source) & move.guard for part, move in timed}
        running = {due: with_atoms(taken[due], partial(self._alone, due)) for due in taken}
        self.calm = ~any_of(list(running.values()))
        """That no timed transition is under way."""
        self.deadlines = [~(bdds.formula(running[due]) & bdds.has(due, NOT_DUE)) for due in taken]
        """For each transition, the states that do not put it off. A real run has them for ever."""
        self._taken = bdds.formula(any_of(list(taken.values())))
        self._early = bdds.of(dict.fromkeys(self.dues, NOT_DUE))
        self._counts_steps = any(move.after and move.after.most.unit == STEP for _, move in timed)

    def _alone(self, due: str, atom: Formula) -> Formula:
        if isinstance(atom, Is) and atom.variable in self.dues:
            return TRUE if atom.variable == due else FALSE
        return atom

    def sure(self, states: Bdd, may_wait: bool = False) -> Bdd:
        """Those that a run can have at once, or by waiting for whichever transition ends first.

        Where times are in steps, a wait takes several, so it needs `may_wait` and nothing moving.
        """
        bdds = self._bdds
        bits = bdds.cube(self.dues)
        awaited = self._taken.exists(bits) & self._taken.imp(states).forall(bits)
        if not self._counts_steps:
            return states & self._early | awaited
        resting = (bdds.resting() & self._early).exists(bits)
        return states.forall(bits) | (awaited & resting if may_wait else bdds.false)


def lasting(states: Bdd, before: Callable[[Bdd], Bdd], visits: Sequence[Bdd]) -> Bdd:
    """The states with an endless run among `states` that comes to each of `visits` for ever."""
    kept = None
    while states != kept:
        kept = states
        states &= before(states)
        for visit in visits:
            leading = states & visit
            while (wider := leading | states & before(leading)) != leading:
                leading = wider
            states = leading
    return states
