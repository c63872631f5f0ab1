"""The twin plant: two copies of a model, under the same commands, each with its own fault.

A side's fault is None where it stays healthy. Sets of pairs are BDDs over both sides' modes, so
no result here depends on a bound.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from oxidd.util import BooleanOperator

from stethos.verify.checker import CtlChecker
from stethos.verify.symbolic import Bdd, Fault, State, Symbolic
from stethos.verify.timing import Timing, lasting

AND = BooleanOperator.AND
Bits = Mapping[str, list[int]]
_IMAGES_KEPT = 8  # the analyses of one fault begin with the same steps


class Test(NamedTuple):
    """A run's commands and readings, and the step at which its fault strikes."""

    states: list[State]
    strikes: int
    is_last_read: bool = True
    waits: int = 0  # the last steps, which stand for a wait until no timed transition is under way


def _paired(names: set[str], one: Bits, other: Bits) -> list[tuple[int, int]]:
    """Each bit of these variables in one copy, with the same bit in another."""
    return [pair for name in names for pair in zip(one[name], other[name], strict=True)]


class Twin:
    """Two copies of a model that get the same commands, for telling faults apart.

    With `shares_time`, a timed transition that is under way in both ends in both at once.
    """

    def __init__(self, bdds: Symbolic, shares_time: bool = False) -> None:
        self._bdds = bdds
        model = bdds.model
        self._read = {model.representative[name] for name in model.observables}
        private = bdds.guarded - self._read - set(model.commands)
        self._timing = Timing(bdds)
        self._shares_time = shares_time
        private -= self._timing.dues if shares_time else set()
        manager = bdds.manager
        doubled = bdds.modes | private
        pairs = _paired(doubled, bdds.bits, bdds.twin_bits)
        pairs += [(b, a) for a, b in pairs]
        self._exchange = Bdd.make_substitution((a, manager.var(b)) for a, b in pairs)
        modes = _paired(bdds.modes, bdds.twin_bits, bdds.next_bits)
        self._twin_to_next = Bdd.make_substitution((a, manager.var(b)) for a, b in modes)
        self._next_to_twin = Bdd.make_substitution((b, manager.var(a)) for a, b in modes)
        self._next_bits = bdds.cube(bdds.modes, bdds.next_bits)
        self._own_bits = bdds.cube(doubled)
        self._other_bits = bdds.cube(doubled, bdds.twin_bits) & bdds.guard_bits
        self._both_bits = self._own_bits & self._other_bits
        self._twin_private = bdds.cube(private, bdds.twin_bits)
        self._all_but_modes = bdds.guard_bits & self._twin_private
        self._only_read = bdds.cube(self._read - bdds.guarded - bdds.modes)
        self._is_commanded = bdds.guarded == set(model.commands)
        self._same_readable_modes = self._equal(self._read & bdds.modes, bdds.twin_bits)
        unread = bdds.cube(set(bdds.order) - bdds.modes - bdds.guarded - self._read)
        self._view = bdds.consistent().exists(unread)
        self._quiet = bdds.quiet_steps()
        self._healthy = bdds.any(bdds.healthy_rings())
        self._diagonal = bdds.seen(self._healthy) & self._equal(doubled, bdds.twin_bits)
        self._idle = {name: declared.idle for name, declared in model.commands.items()}
        self._sides: dict[Fault | None, tuple[Bdd, Bdd, Bdd]] = {}
        self._seconds: dict[Fault | None, Bdd] = {}
        self._twin_steps: dict[Bdd, Bdd] = {}
        self._entered: dict[Fault, Bdd] = {}
        self._able: dict[Bdd, Bdd] = {}
        self._after = lru_cache(_IMAGES_KEPT)(self._image)
        self._blocked_later = self._blocked(self._quiet, self._quiet)

    def _equal(self, names: set[str], copy: Bits) -> Bdd:
        """Where these variables have the same values in a copy of their bits."""
        var = self._bdds.manager.var
        pairs = _paired(names, self._bdds.bits, copy)
        return self._bdds.all(var(a).equiv(var(b)) for a, b in pairs)

    def _swap(self, pairs: Bdd) -> Bdd:
        return pairs.substitute(self._exchange)

    def _side(self, fault: Fault | None) -> tuple[Bdd, Bdd, Bdd]:
        """The step in which it strikes, the modes from then on, and their readings."""
        if fault not in self._sides:
            bdds = self._bdds
            strike = self._quiet if fault is None else bdds.falling(fault)
            later = bdds.any(bdds.rings(bdds.after(self._healthy, strike), self._quiet))
            later = later if fault else self._healthy
            self._sides[fault] = strike, later, self._view & later
        return self._sides[fault]

    def entered(self, fault: Fault) -> Bdd:
        """The modes just after a fault strikes the healthy system."""
        if fault not in self._entered:
            after = self._bdds.after(self._healthy, self._side(fault)[0])
            self._entered[fault] = self._bdds.modes_of(after)
        return self._entered[fault]

    def _twin_step(self, relation: Bdd) -> Bdd:
        """The relation from the second side's state. Renaming it once saves swapping each set."""
        if relation not in self._twin_steps:
            self._twin_steps[relation] = self._swap(relation)
        return self._twin_steps[relation]

    def _image(self, joint: Bdd, one: Bdd, other: Bdd) -> Bdd:
        half = self._bdds.image(joint, one, self._own_bits)
        whole = half.apply_exists(AND, self._twin_step(other), self._other_bits)
        return whole.substitute(self._next_to_twin)

    def _into(self, pairs: Bdd, one: Bdd, other: Bdd) -> Bdd:
        half = self._bdds.into(pairs, one).substitute(self._twin_to_next)
        return half.apply_exists(AND, self._twin_step(other), self._next_bits)

    def _second(self, fault: Fault | None) -> Bdd:
        if fault not in self._seconds:
            self._seconds[fault] = self._swap(self._side(fault)[2]) & self._same_readable_modes
        return self._seconds[fault]

    def _blocked(self, one: Bdd, other: Bdd) -> Bdd:
        """Where the first side can take its step, and overlapping guards stop the second."""
        bdds = self._bdds
        if other not in self._able:
            self._able[other] = self._swap(bdds.into(bdds.true, other))
        unable = ~self._able[other]
        return bdds.before(bdds.true, one) & unable if unable.satisfiable() else unable

    def _alike(self, pairs: Bdd, one: Fault | None, other: Fault | None) -> Bdd:
        """The pairs that can read the same, with their commands and what their guards read."""
        return (pairs & self._side(one)[2]).apply_exists(AND, self._second(other), self._only_read)

    def _rings(self, start: Bdd, narrow: Callable[[Bdd], Bdd]) -> Iterator[tuple[Bdd, Bdd]]:
        """The pairs at each distance, each also as narrowed to those that go on."""
        ring = reached = start
        while ring.satisfiable():
            joint = narrow(ring)
            yield ring, joint
            ring = self._after(joint, self._quiet, self._quiet) & ~reached
            reached |= ring

    def separating(self, one: Fault | None, other: Fault | None) -> Test | None:
        """A run with `one` that a run with `other` fails to follow. If None, each has its match."""
        (strike, _, view) = self._side(one)
        other_strike = self._side(other)[0]
        followed = self._second(other).exists(self._twin_private)
        interface = self._bdds.interface()

        def narrow(pairs: Bdd) -> Bdd:
            # Where guards read only commands, the readings have no say in what comes next.
            return pairs & interface if self._is_commanded else self._alike(pairs, one, other)

        stuck = self._diagonal & self._blocked(strike, other_strike)
        if stuck.satisfiable():
            return self._test(stuck & self._view, None, one, other, moves_on=True)

        def search(before: Bdd) -> Test | None:
            earlier: list[Bdd] = []
            for ring, joint in self._rings(self._after(before, strike, other_strike), narrow):
                lost = ring & view & ~followed
                if lost.satisfiable():
                    return self._test(lost, earlier, one, other)
                stuck = joint & self._blocked_later
                if stuck.satisfiable():
                    return self._test(stuck & view, earlier, one, other, moves_on=True)
                earlier.append(ring)
            return None

        # A run against health is shown to the user, and is shorter the sooner its fault strikes.
        pasts = self._bdds.healthy_rings() if other is None else [self._healthy]
        return next(filter(None, (search(self._diagonal & past) for past in pasts)), None)

    def _test(
        self,
        last: Bdd,
        earlier: list[Bdd] | None,
        one: Fault | None,
        other: Fault | None,
        moves_on: bool = False,
    ) -> Test:
        """Walks back from `last` through the `earlier` pairs, and then the healthy past."""
        bdds = self._bdds
        checker = CtlChecker(self._bdds)
        like = {
            component.variable: component.initial_modes[0]
            for component in bdds.model.components.values()
        }
        states: list[State] = []

        def take(pairs: Bdd) -> State:
            """Put one pair's first side before the states, and return its second."""
            near = states[0] if states else like
            state, twin = bdds.choose(bdds.settled(pairs, near), near)
            states.insert(0, state)
            return twin

        def as_pair(twin: State) -> Bdd:
            return bdds.of(states[0], bdds.modes) & self._swap(bdds.of(twin, bdds.modes))

        twin = take(last)
        if earlier is not None:
            for ring in reversed(earlier):
                leading = ring & self._into(as_pair(twin), self._quiet, self._quiet)
                twin = take(leading & self._side(one)[2] & self._second(other))
            pair = as_pair(twin)
            leading = self._diagonal & self._into(pair, self._side(one)[0], self._side(other)[0])
            first = checker.approach(bdds.healthy_rings(), leading)[-1]
            take(leading & first & self._view)
        rings = checker.approach(bdds.healthy_rings(), bdds.of(states[0], bdds.modes))
        past = checker.back(rings[:-1], states[0], self._quiet)
        return Test(past + states + [self._idle] * moves_on, len(past) + 1, not moves_on)

    @cached_property
    def _healthy_pairs(self) -> Bdd:
        start = self._bdds.initial() & self._swap(self._bdds.initial())
        rings = self._rings(start, lambda pairs: self._alike(pairs, None, None))
        return self._bdds.any(joint for _, joint in rings)

    @cached_property
    def _resting(self) -> Bdd:
        """The pairs in which both sides can step to the modes that they have."""
        resting = self._bdds.resting() & self._bdds.formula(self._timing.calm)
        return resting & self._swap(resting)

    def can_hide(self, fault: Fault) -> bool:
        """Whether a run with the fault can read like a healthy one for ever."""
        start = self._after(self._healthy_pairs, self._side(fault)[0], self._quiet)
        alike = self._bdds.false
        for _, joint in self._rings(start, lambda pairs: self._alike(pairs, fault, None)):
            if (joint & self._resting).satisfiable():  # most faults hide so, and need no search
                return True
            alike |= joint
        deadlines = self._timing.deadlines

        def before(pairs: Bdd) -> Bdd:
            self._bdds.deadline.check()
            return self._into(pairs.exists(self._all_but_modes), self._quiet, self._quiet)

        return lasting(alike, before, [*deadlines, *map(self._swap, deadlines)]).satisfiable()

    def hiding(self, fault: Fault) -> Bdd:
        """The healthy states from which the fault can strike and hide, whatever the timing."""
        bdds = self._bdds
        strike = self._side(fault)[0]
        in_step = ~self._out_of_step if self._shares_time else bdds.true
        start = self._after(self._diagonal, strike, self._quiet)
        rings = self._rings(start, lambda pairs: self._alike(pairs, fault, None))
        alike = bdds.any(joint for _, joint in rings) & in_step
        dues = bdds.cube(self._timing.dues) & bdds.cube(self._timing.dues, bdds.twin_bits)

        def before(pairs: Bdd) -> Bdd:
            bdds.deadline.check()
            steps = alike & self._into(pairs, self._quiet, self._quiet)
            return steps.forall(dues).exists(self._all_but_modes)

        hidden = lasting(alike.exists(self._all_but_modes), before, [])
        leading = self._diagonal & self._into(hidden, strike, self._quiet)
        return leading.exists(self._swap(self._own_bits))

    @cached_property
    def _out_of_step(self) -> Bdd:
        """The pairs in which a transition is put off on one side only."""
        return self._bdds.any(due ^ self._swap(due) for due in self._timing.deadlines)

    @cached_property
    def _possible(self) -> dict[tuple[str, str], tuple[Bdd, Bdd]]:
        """For each reading, the modes that allow it at rest, and the twin's that rule it out."""
        bdds = self._bdds
        model = self._bdds.model
        possible = {}
        faults = [
            (name, mode)
            for name, component in model.components.items()
            for mode in component.faults
        ]
        view = self._view & bdds.any(self._side(member)[1] for member in [None, *faults])
        view = (view & bdds.of(self._idle)).exists(bdds.cube(bdds.guarded - self._read))
        consistent = view.exists(bdds.cube(self._read - bdds.modes))
        named = {model.representative[name]: name for name in reversed(model.observables)}

        def split(part: Bdd, names: list[str]) -> None:
            bdds.deadline.check()
            if len(names) > 1:
                halves = names[: len(names) // 2], names[len(names) // 2 :]
                for kept, dropped in (halves, halves[::-1]):
                    split(part.exists(bdds.cube(set(dropped) - bdds.modes)), kept)
                return
            for name in names:
                for value in model.variables[name].values:
                    modes = (part & bdds.has(name, value)).exists(bdds.cube({name} - bdds.modes))
                    possible[named[name], value] = modes, self._swap(consistent & ~modes)

        split(view, [name for name in bdds.order if name in self._read])
        return possible

    @cached_property
    def _interfaces(self) -> Bdd:
        return self._bdds.interface() & self._swap(self._bdds.interface())

    def _pairs(self, one: Fault | None, other: Fault | None) -> Bdd:
        """The pairs that the same commands can lead to, once the two faults have struck."""
        start = self._after(self._diagonal, self._side(one)[0], self._side(other)[0])
        return self._bdds.any(ring for ring, _ in self._rings(start, self._interfaces.__and__))

    def keeps_time(self, one: Fault | None, other: Fault | None) -> bool:
        """Whether the same timed transitions are always under way with either fault."""
        return not (self._pairs(one, other) & self._interfaces & self._out_of_step).satisfiable()

    def effects(self, fault: Fault | None) -> list[tuple[str, str]]:
        """The readings that the fault can give where, after the same commands, health could not."""
        pairs = self._pairs(fault, None)
        return [
            key
            for key, (can, cannot) in self._possible.items()
            if (pairs & cannot).apply_exists(AND, can, self._both_bits).satisfiable()
        ]
