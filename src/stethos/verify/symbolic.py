"""A model as binary decision diagrams.

Only modes carry anything from one state to the next, so only they have next-state bits. A set of
states is kept apart from the constraints: the BDD f stands for the consistent states that satisfy
f. Steps then need only the `interface`, which is the constraints over modes and what guards read.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from typing import TypeVar, cast

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import BooleanOperator, DDMemoryError

from stethos._base.budget import NEVER
from stethos.errors import BudgetError
from stethos.model import And, Component, Formula, Is, Model, Not, Or, Same
from stethos.verify.ctl import AtMost, mentioned
from stethos.verify.order import variable_order

Bdd = BCDDFunction
State = dict[str, str]
Fault = tuple[str, str]
Made = TypeVar("Made")
OUT_OF_BUDGET = (BudgetError, DDMemoryError)


def shared(make: Callable[["Symbolic"], Made]) -> "Callable[[Symbolic], Made]":
    """Made once. If that ran out of budget, no later check spends its own on trying again."""

    @wraps(make)
    def get(self: "Symbolic") -> Made:
        if make not in self.made:
            try:
                self.made[make] = self.collecting(lambda: make(self))
            except OUT_OF_BUDGET as error:
                self.made[make] = type(error)(*error.args)
        made = self.made[make]
        if isinstance(made, Exception):
            raise type(made)(*made.args)
        return cast(Made, made)

    return get


class Symbolic:
    """A model's states and steps as binary decision diagrams."""

    def __init__(self, model: Model, nodes: int) -> None:
        self.model = model
        self.deadline = NEVER
        self.made: dict[object, object] = {}
        self.manager = BCDDManager(nodes, min(nodes, 1 << 20), 1)
        self.true = self.manager.true()
        self.false = self.manager.false()
        self.order = variable_order(model)
        merged = model.representative
        owners = {component.variable: component for component in model.components.values()}
        guards = [t.guard for component in owners.values() for t in component.transitions]
        self.modes = set(owners)
        self.guarded = {merged[name] for guard in guards for name in mentioned(guard)} - self.modes
        self.guarded |= set(model.commands)
        # Each variable's bits now, in the next state, and in a twin of the model.
        self.bits: dict[str, list[int]] = {}
        self.next_bits: dict[str, list[int]] = {}
        self.twin_bits: dict[str, list[int]] = {}
        self.allowed: dict[Fault, int] = {}  # bits that never change: whether a fault may happen
        for name in self.order:
            width = (len(model.variables[name].values) - 1).bit_length()
            block = self.manager.add_vars(3 * width)
            self.bits[name], self.next_bits[name], self.twin_bits[name] = (
                list(block[copy::3]) for copy in range(3)
            )
            for mode in owners[name].faults if name in owners else ():
                self.allowed[owners[name].name, mode] = self.manager.add_vars(1)[0]
        self._ones = {  # the bits that each value of each variable sets
            name: {
                value: [bit for i, bit in enumerate(bits) if code >> i & 1]
                for code, value in enumerate(model.variables[name].values)
            }
            for name, bits in self.bits.items()
        }
        self._values: dict[tuple[str, str, bool], Bdd] = {}
        self._wishes: dict[tuple[tuple[str, str], ...], tuple[Bdd, Bdd]] = {}
        self.mode_bits = self.cube(self.modes)
        self.guard_bits = self.cube(self.guarded)
        self.hidden_bits = self.cube(set(self.order) - self.modes - self.guarded)
        self._next_cube = self.cube(self.modes, self.next_bits)
        pairs = [p for n in self.modes for p in zip(self.bits[n], self.next_bits[n], strict=True)]
        self._to_next = Bdd.make_substitution((a, self.manager.var(b)) for a, b in pairs)
        self._to_now = Bdd.make_substitution((b, self.manager.var(a)) for a, b in pairs)

    def collecting(self, job: Callable[[], Made]) -> Made:
        """A job that runs out of nodes is tried once more, if much of that was others' garbage."""
        before = self.manager.approx_num_inner_nodes()
        try:
            return job()
        except DDMemoryError:
            pass  # leaving the handler frees the job's own nodes
        self.manager.gc()
        if self.manager.num_inner_nodes() >= 0.9 * before:
            raise DDMemoryError("out of nodes")
        return job()

    def all(self, parts: Iterable[Bdd]) -> Bdd:
        """Joined from the bottom of the order up, so that each part only adds to the top."""
        whole = self.true
        for part in sorted(parts, key=lambda part: -(part.node_level() or 0)):
            self.deadline.check()
            whole &= part
        return whole

    def any(self, parts: Iterable[Bdd]) -> Bdd:
        """The union of the parts."""
        return ~self.all(~part for part in parts)

    def cube(self, names: Iterable[str], bits: Mapping[str, list[int]] | None = None) -> Bdd:
        """The bits of these variables, for quantifying over them."""
        return self.all(self.manager.var(bit) for n in names for bit in (bits or self.bits)[n])

    def has(self, name: str, value: str, is_next: bool = False) -> Bdd:
        """The states in which a variable has this value, now or next."""
        key = self.model.representative[name], value, is_next
        if key not in self._values:
            code = self.model.variables[key[0]].values.index(value)
            bits = (self.next_bits if is_next else self.bits)[key[0]]
            self._values[key] = self.all(
                self.manager.var(bit) if code >> i & 1 else self.manager.not_var(bit)
                for i, bit in enumerate(bits)
            )
        return self._values[key]

    def of(self, state: Mapping[str, str], names: Iterable[str] | None = None) -> Bdd:
        """The states that agree with this one, on `names` if they are given."""
        return self.all(self.has(name, state[name]) for name in (state if names is None else names))

    def formula(self, formula: Formula) -> Bdd:
        """The states in which a formula without temporal operators holds."""
        if isinstance(formula, Is):
            return self.has(formula.variable, formula.value)
        if isinstance(formula, Not):
            return ~self.formula(formula.operand)
        if isinstance(formula, And | Or):
            parts = [self.formula(operand) for operand in formula.operands]
            return self.all(parts) if isinstance(formula, And) else self.any(parts)
        if isinstance(formula, Same):
            left, right = (self.model.variables[n].values for n in (formula.left, formula.right))
            both = (value for value in left if value in right)
            return self.any(self.has(formula.left, v) & self.has(formula.right, v) for v in both)
        assert isinstance(formula, AtMost)
        return self.at_most([(self.formula(f), n) for f, n in formula.terms], formula.bound)

    def at_most(self, terms: Sequence[tuple[Bdd, int]], bound: int) -> Bdd:
        """The states in which the weights of the true terms sum to at most `bound`."""
        within = [self.true] * (min(bound, sum(weight for _, weight in terms)) + 1)
        for term, weight in sorted(terms, key=lambda pair: -(pair[0].node_level() or 0)):
            self.deadline.check()
            within = [
                term.ite(within[left - weight] if left >= weight else self.false, sets)
                for left, sets in enumerate(within)
            ]
        return within[-1] if bound >= 0 else self.false

    @shared
    def consistent(self) -> Bdd:
        """The states that meet every constraint."""
        model = self.model
        parts = [self.formula(c.formula) for c in model.constraints if not model.is_merged(c)]
        for name in self.order:
            parts.append(self.any(self.has(name, value) for value in model.variables[name].values))
        return self.all(parts)

    @shared
    def interface(self) -> Bdd:
        """The consistent values of the modes, and of what guards read."""
        return self.consistent().exists(self.hidden_bits)

    def initial(self) -> Bdd:
        """The states with initial modes."""
        return self.all(
            self.any(self.has(component.variable, mode) for mode in component.initial_modes)
            for component in self.model.components.values()
        )

    def move(self, component: Component) -> Bdd:
        """One component's step without a fault."""
        variable = component.variable
        return self.all(
            (self.has(variable, mode) & self.formula(guard)).imp(self.has(variable, target, True))
            for mode in component.modes
            for target, guard in component.moves(mode).items()
        )

    @shared
    def moves(self) -> dict[str, Bdd]:
        """Each component's step without a fault."""
        return {name: self.move(component) for name, component in self.model.components.items()}

    def relation(self, may_fail: Callable[[Fault], Bdd]) -> Bdd:
        """The steps, in which each fault can happen where `may_fail` allows it."""
        parts = []
        for name, component in self.model.components.items():
            falls = (
                may_fail((name, m)) & self.has(component.variable, m, True)
                for m in component.faults
            )
            parts.append(self.moves()[name] | self.any(falls))
        return self.all(parts)

    def falling(self, fault: Fault) -> Bdd:
        """The steps in which this fault happens, and no other."""
        others = [move for name, move in self.moves().items() if name != fault[0]]
        return self.all(
            [*others, self.has(self.model.components[fault[0]].variable, fault[1], True)]
        )

    @shared
    def steps(self) -> Bdd:
        """The steps in which any fault can happen."""
        return self.relation(lambda fault: self.true)

    @shared
    def quiet_steps(self) -> Bdd:
        """The steps without a fault."""
        return self.relation(lambda fault: self.false)

    @shared
    def resting(self) -> Bdd:
        """The states whose step without a fault keeps their modes."""
        return self.all(move.substitute(self._to_now) for move in self.moves().values())

    def seen(self, states: Bdd) -> Bdd:
        """The values that these states give to the interface."""
        self.deadline.check()
        if states.exists(self.hidden_bits) == states:
            return states & self.interface()
        return states.apply_exists(BooleanOperator.AND, self.consistent(), self.hidden_bits)

    def modes_of(self, states: Bdd) -> Bdd:
        """The modes that these states have."""
        return self.seen(states).exists(self.guard_bits)

    def is_empty(self, states: Bdd) -> bool:
        """Whether none of these states is consistent."""
        return not self.seen(states).satisfiable()

    def image(self, seen: Bdd, relation: Bdd, forgotten: Bdd) -> Bdd:
        """The modes that follow from `seen`, with the bits `forgotten` quantified away."""
        self.deadline.check()
        return seen.apply_exists(BooleanOperator.AND, relation, forgotten).substitute(self._to_now)

    def after(self, states: Bdd, relation: Bdd) -> Bdd:
        """The modes one step after these states."""
        return self.image(self.seen(states), relation, self.mode_bits & self.guard_bits)

    def into(self, modes: Bdd, relation: Bdd) -> Bdd:
        """The states with a step into these modes."""
        following = modes.substitute(self._to_next)
        return relation.apply_exists(BooleanOperator.AND, following, self._next_cube)

    def before(self, states: Bdd, relation: Bdd) -> Bdd:
        """The states one step before these."""
        return self.into(self.modes_of(states), relation)

    def rings(self, start: Bdd, relation: Bdd, through: Bdd | None = None) -> Iterator[Bdd]:
        """The states at each distance from the start."""
        ring = reached = start
        while not self.is_empty(ring):
            yield ring
            ring = self.after(ring if through is None else ring & through, relation) & ~reached
            reached |= ring

    @shared
    def reachable_rings(self) -> list[Bdd]:
        """The reachable states, by their distance from the start."""
        return list(self.rings(self.initial(), self.steps()))

    @shared
    def reachable(self) -> Bdd:
        """All the reachable states."""
        return self.any(self.reachable_rings())

    @shared
    def healthy_rings(self) -> list[Bdd]:
        """The states that are reached without a fault, by their distance from the start."""
        return list(self.rings(self.initial(), self.quiet_steps()))

    @shared
    def few_faults(self) -> list[Bdd]:
        """The states with at most 0, 1, 2 and 3 components in a fault mode."""
        parts = self.model.components.values()
        broken = [
            (self.has(component.variable, mode), 1)
            for component in parts
            for mode in component.faults
        ]
        return [self.at_most(broken, most) for most in range(4)]

    def count(self, states: Bdd) -> int:
        """How many of these states are consistent."""
        total = self.manager.num_vars()
        unused = total - sum(map(len, self.bits.values()))
        return (states & self.consistent()).sat_count(total) >> unused

    def pick(self, states: Bdd, like: Mapping[str, str]) -> State:
        """One of the states, with idle commands and the values of `like` where it can."""
        chosen, _ = self.choose(self.settled(self.seen(states), like), like)
        interface = self.of(chosen, self.modes | self.guarded)
        return self.choose(interface & states & self.consistent(), like)[0]

    def settled(self, states: Bdd, like: Mapping[str, str]) -> Bdd:
        """Those with as many idle commands, and then modes of `like`, as can be had one by one."""
        wishes = [(name, declared.idle) for name, declared in self.model.commands.items()]
        wishes += [(name, like[name]) for name in self.order if name in self.modes and name in like]

        def narrowed(within: Bdd, wanted: tuple[tuple[str, str], ...]) -> Bdd:
            every, some = self._granted(wanted)
            fewer = within & every
            if fewer.satisfiable():
                return fewer
            if len(wanted) <= 1 or not (within & some).satisfiable():
                return within
            half = len(wanted) // 2
            return narrowed(narrowed(within, wanted[:half]), wanted[half:])

        return narrowed(states, tuple(wishes))

    def _granted(self, wishes: tuple[tuple[str, str], ...]) -> tuple[Bdd, Bdd]:
        """The states that have all of these values, and those that have any."""
        if len(wishes) <= 1:
            return (self.has(*wishes[0]),) * 2 if wishes else (self.true, self.false)
        if wishes not in self._wishes:
            half = len(wishes) // 2
            first, second = self._granted(wishes[:half]), self._granted(wishes[half:])
            self._wishes[wishes] = first[0] & second[0], first[1] | second[1]
        return self._wishes[wishes]

    def choose(self, function: Bdd, like: Mapping[str, str]) -> tuple[State, State]:
        """Values that satisfy a BDD, near to `like`, and the twin's modes that go with them."""
        variables = self.model.variables
        ones = {
            bit for name in like.keys() & self.bits.keys() for bit in self._ones[name][like[name]]
        }
        while branches := function.cofactors():
            bit = function.node_var()
            assert bit is not None
            wished, other = branches if bit in ones else branches[::-1]
            if wished.satisfiable():
                function = wished
            else:
                function = other
                ones ^= {bit}

        def value(name: str, bits: list[int]) -> str:
            code = 0
            for bit in reversed(bits):
                code = 2 * code + (bit in ones)
            return variables[name].values[code]

        chosen = {name: value(name, bits) for name, bits in self.bits.items()}
        state = {name: chosen[kept] for name, kept in self.model.representative.items()}
        return state, {name: value(name, self.twin_bits[name]) for name in self.modes}
