"""What holds of a model's timed transitions, however long each one takes.

The model has no clocks: a variable says freely whether a transition is due. So it has every real
run, and some that the times rule out. A verdict needs a proof that leaves those aside.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from stethos.errors import BudgetError
from stethos.model import FALSE, TRUE, Formula, Is, Model
from stethos.model.formula import any_of, with_atoms
from stethos.model.parts import DUE, NOT_DUE
from stethos.system import STEP
from stethos.verify.ctl import is_true
from stethos.verify.symbolic import Bdd, State, Symbolic

_TICKS_A_SECOND = 10**9
Moment = tuple[bool, int]  # whether its clock counts steps, and the state that begins then
Bound = tuple[Moment, Moment, int]  # the second comes at most so many ticks after the first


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


def is_on_time(model: Model, runs: Sequence[Sequence[State]], waits_from: int = 0) -> bool:
    """Whether the delays allow these runs, side by side. It is Bellman and Ford's test.

    Where times are in steps, each step from `waits_from` on may begin with a wait at rest.
    """
    if not model.is_timed:
        return True
    bounds = [b for run in runs for b in (*_paces(model, run, waits_from), *_delays(model, run))]
    times = {moment: 0 for bound in bounds for moment in bound[:2]}
    for _ in range(len(times) + 1):
        broken = [
            (first, then, most) for first, then, most in bounds if times[then] > times[first] + most
        ]
        if not broken:
            return True
        for first, then, most in broken:
            times[then] = min(times[then], times[first] + most)
    return False


def _paces(model: Model, run: Sequence[State], waits_from: int) -> Iterator[Bound]:
    """The bounds on each step's length."""
    parts = model.components.values()
    still = {name: command.idle for name, command in model.commands.items()}
    still |= {move.due: NOT_DUE for part in parts for move in part.transitions if move.after}
    for step, state in enumerate(run[:-1]):
        yield (False, step + 1), (False, step), 0
        yield (True, step + 1), (True, step), -1
        stays = (
            part.moves(state[part.variable]).get(state[part.variable], FALSE) for part in parts
        )
        if step < waits_from or not all(is_true(guard, state | still) for guard in stays):
            yield (True, step), (True, step + 1), 1


def _delays(model: Model, run: Sequence[State]) -> Iterator[Bound]:
    """The bounds on how long each transition is under way."""
    timed = [
        (p.variable, m, m.after)
        for p in model.components.values()
        for m in p.transitions
        if m.after
    ]
    early = {move.due: NOT_DUE for _, move, _ in timed}
    for variable, move, delay in timed:
        in_steps = delay.most.unit == STEP
        least, most = (round(end.length * (1 if in_steps else _TICKS_A_SECOND)) for end in delay)
        start = (in_steps, 0)
        for step, (state, later) in enumerate(pairwise(run), 1):
            end = (in_steps, step)
            is_running = state[variable] == move.source
            is_running = is_running and is_true(move.guard, state | early | {move.due: DUE})
            is_taken = state[move.due] == DUE and later[variable] == move.target
            if is_running and is_taken:
                yield end, start, -least
            if is_running:
                is_put_off = not is_taken and later[variable] == move.source
                yield start, end, most - is_put_off
            if is_taken or not is_running:
                start = end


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
