"""Equations as a `System`: integrated, with random commands, noise and one injected fault."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import sympy
from scipy.integrate import solve_ivp

from stethos import dxf
from stethos._base.document import listed
from stethos._base.files import PathLike, extension
from stethos.diagnosis.detector import Detector
from stethos.equations.algebra import Expr, call, compiled
from stethos.equations.analysis import structure_of
from stethos.equations.learning import learn_equations
from stethos.equations.reading import Equation, Equations
from stethos.equations.residuals import solution
from stethos.equations.signals import program_of
from stethos.errors import InputError, Location, suggest
from stethos.model.measurements import Measurements
from stethos.system import Catalog, Diagnoser, Fault, Observation, Port, Scenario
from stethos.trace.trace import Samples

STEPS = 600
HOLD_STEPS = (30, 90)
COMMANDS = (0.5, 1.0)
SIZES = (0.1, 0.3)
NOISE = 0.01  # of a sensor's deviation while healthy
HEALTHY_EVERY = 5
LEARNED_RUNS = 6
MAX_EVALUATIONS = 200_000


def _with_cases_joined(equations: Sequence[Equation]) -> Iterator[Equation]:
    """Equations with conditions and one left side are the cases of one equation."""
    cases: dict[Expr, list[Equation]] = {}
    for equation in equations:
        if equation.condition is None:
            yield equation
        else:
            cases.setdefault(equation.left, []).append(equation)
    for left, (first, *others) in cases.items():
        if not others:
            cause = "a simulation needs the other cases too, as equations with the same left side"
            raise first.node.error(cause)
        right = sympy.nan
        for case in reversed([first, *others]):
            right = call("if", case.condition, left - case.balance, right)
        yield first._replace(balance=left - right, condition=None)


class PhysicalSystem:
    """A file of equations, with its parameters at their stated values."""

    def __init__(self, path: PathLike) -> None:
        self.model = model = Equations(path)
        self._ranges: dict[Expr, list[float]] = {}
        self._noise: dict[Expr, float] = {}
        names = [symbol.name for symbol in [*model.inputs, *model.faults]]
        for name, value in (node.children for node in model.simulated):
            symbol = sympy.Symbol(name.value)
            if name.value not in names:
                raise name.error(f"{name.value!r} is no input or fault{suggest(name.value, names)}")
            if value.kind == "array" and len(value.children) == 2:
                self._ranges[symbol] = sorted(map(model.number, value.children))
            elif symbol in model.inputs:
                self._noise[symbol] = abs(model.number(value))
            else:
                raise value.error("write a fault's sizes as {lowest, highest}")

    @cached_property
    def catalog(self) -> Catalog:
        """Each fault is a component with that one mode."""
        faults = {fault.name: (fault.name,) for fault in self.model.faults}
        sensors = {symbol.name: Port("float") for symbol in self.model.inputs}
        return Catalog(Path(self.model.file).stem, faults, sensors)

    @cached_property
    def _solved(self) -> tuple[dict[Expr, Any], dict[Expr, Any]]:
        """How to compute each state's slope and each sensor, from the states and the commands."""
        model = self.model
        structure = structure_of(model)
        for unknown, node in model.unknowns.items():
            if not structure.determines(unknown.name):
                raise node.error(f"the equations do not determine {unknown}")
        equations, states = [], {}
        for equation in _with_cases_joined(model.equations):
            if equation.derivative is not None:
                state = sympy.Symbol(f"the integral of {equation.derivative}")
                states[state] = equation.derivative
                balance = state - equation.differentiated
                equation = equation._replace(balance=balance, derivative=None)
            equations.append(equation)
        # Sensors are the inputs that stand alone on a side or, failing that, are declared last.
        sensed = model.sensed
        free = [x for x in model.inputs if x not in self._ranges]
        free = [x for x in free if any(equation.balance.has(x) for equation in equations)]
        free.sort(key=lambda x: (x in self._noise, x in sensed))
        spare = len(equations) - len(model.variables)
        if not 0 < spare <= len(free):
            names = listed([x.name for x in free])
            cause = f"{spare} equations are to spare, for the inputs {names}; "
            raise InputError(cause + "a simulation needs one for each sensor", Location(model.file))
        sensors = free[-spare:]
        values = solution(equations, [*model.variables, *sensors])
        slopes = {state: compiled(values[slope], {}) for state, slope in states.items()}
        return slopes, {sensor: compiled(values[sensor], {}) for sensor in sensors}

    def _run(self, draw: np.random.Generator, fault: Fault | None) -> dict[Expr, Samples]:
        """Each input without its noise. As long a time again goes before, in which it settles."""
        model = self.model
        slopes, sensors = self._solved
        steps = np.arange(-STEPS, STEPS)
        times = steps * self._millis / 1000
        given: dict[Expr, Samples] = {}
        for command in (symbol for symbol in model.inputs if symbol not in sensors):
            changes = np.cumsum(draw.integers(*HOLD_STEPS, STEPS))
            low, high = self._ranges.get(command, COMMANDS)
            levels: Samples = draw.uniform(low, high, STEPS)
            if model.inputs[command].children[1].value != "float":
                levels = np.round(levels) if command in self._ranges else np.arange(STEPS) % 2.0
            given[command] = levels[np.searchsorted(changes, steps)]
        for symbol in model.faults:
            given[symbol] = np.zeros(len(steps))
            if fault and fault.mode == symbol.name:
                given[symbol][steps >= round(fault.time / self._millis)] = fault.parameters["size"]
        states = np.ones((len(slopes), len(steps)))
        jumps = np.flatnonzero(np.diff([0 * times, *given.values()]).any(axis=0)) + 1
        for first, last in pairwise(sorted({0, *jumps, len(steps) - 1}) if slopes else []):
            held = model.parameters | {symbol: values[first] for symbol, values in given.items()}
            span = slice(first, last + 1)
            states[:, span] = self._integrated(held, states[:, first], times[span])
        values = model.parameters | given | dict(zip(slopes, states, strict=True))
        given |= {sensor: compute(values) + 0 * times for sensor, compute in sensors.items()}
        return {symbol: given[symbol][STEPS:] for symbol in model.inputs}

    def _integrated(self, held: dict[Expr, Any], start: Samples, times: Samples) -> Samples:
        slopes = self._solved[0]
        budget = iter(range(MAX_EVALUATIONS))

        def slope(_: float, state: Samples) -> list[float]:
            held.update(zip(slopes, state, strict=True))
            rates = [float(compute(held)) for compute in slopes.values()]
            if next(budget, None) is None or not np.isfinite(rates).all():
                raise failure
            return rates

        cause = "the equations cannot be integrated; under SIMULATE, state ranges that suit them"
        failure = InputError(cause, Location(self.model.file))
        run = solve_ivp(slope, times[[0, -1]], start, "LSODA", times, rtol=1e-6, atol=1e-10)
        if not run.success:
            raise failure
        return np.asarray(run.y)

    @property
    def _millis(self) -> float:
        """The length of a step in the unit of scenario files."""
        if self.model.period is None:
            raise InputError("a simulation needs a RATE", Location(self.model.file))
        return float(1000 * self.model.period)

    @cached_property
    def _deviations(self) -> dict[Expr, float]:
        clean = self._run(np.random.default_rng(0), None)
        return {x: NOISE * float(clean[x].std()) for x in self._solved[1]} | self._noise

    def _scenario(self, name: str, draw: np.random.Generator, fault: Fault | None) -> Scenario:
        with np.errstate(all="ignore"):
            noise = {x: draw.normal(0, size, STEPS) for x, size in self._deviations.items()}
            columns = [values + noise.get(x, 0) for x, values in self._run(draw, fault).items()]
        observations = [
            Observation(step * self._millis, dict(zip(self.catalog.sensors, row, strict=True)))
            for step, row in enumerate(np.transpose(columns).tolist())
        ]
        return Scenario(name, observations, [fault] if fault else [], "ms")

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """The first run of every five is healthy. The faults take turns in the others."""
        faults = list(self.model.faults)
        for number in range(count):
            draw = np.random.default_rng([seed, number, 1])
            fault = None
            if number % HEALTHY_EVERY and faults:
                symbol = faults[(number - number // HEALTHY_EVERY - 1) % len(faults)]
                size = {"size": draw.uniform(*self._ranges.get(symbol, SIZES))}
                time = int(draw.integers(STEPS // 4, STEPS // 2)) * self._millis
                fault = Fault(time, symbol.name, symbol.name, size)
            yield self._scenario(f"{self.catalog.name}-{number + 1}", draw, fault)

    def measurements(self, scenario: Scenario) -> Measurements:
        """A run as a log, with the columns that the inputs are declared to come from."""
        columns: dict[str, list[Any]] = {"time": [row.time / 1000 for row in scenario.observations]}
        signals = program_of(self.model, list(self.model.inputs)).inputs
        for signal in (signal for signal in signals if signal.role == "level"):
            source = signal.sources[0]
            values = (float(row.sensors[signal.name] or 0) for row in scenario.observations)
            columns[source.column] = [value * source.over / source.times for value in values]
        faults = [fault._replace(time=fault.time / 1000) for fault in scenario.faults]
        return Measurements(columns, faults)

    def read_scenario(self, path: PathLike) -> Scenario:
        """A run that `simulate` wrote. A real log needs parameters and limits that fit it."""
        if extension(path) != ".scn":
            cause = "first learn a detector from these equations and healthy logs; diagnose that"
            raise InputError(cause, Location(self.model.file))
        return dxf.read_scenario(path)

    @cached_property
    def _detector(self) -> Detector:
        logs = []
        for number in range(LEARNED_RUNS):
            run = self._scenario("", np.random.default_rng([number, 0, 2]), None)
            logs.append(self.measurements(run)[0])
        return Detector(learn_equations([self.model.file, *logs])[0].monitor)

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """That of a detector which is learned from healthy simulated runs."""
        return self._detector.diagnoser(budget)
