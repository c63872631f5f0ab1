"""A Bayesian network on an arithmetic circuit, as in ProADAPT.

Each part has a health node, with a state for each cause. Each sensor gives soft evidence of whether
it is on, how far its level strays, and whether it is frozen. The most probable explanation says how
many faults there are, and the posteriors weigh the alternatives to each.
"""

import math
from functools import lru_cache
from itertools import islice, product

import numpy as np

from stethos.bayes import BayesNet
from stethos.bayes.circuit import Circuit
from stethos.plant import tuning
from stethos.plant.competition.logic import Logic
from stethos.plant.competition.window import CauseSet, SteadyWindow, WindowDiagnoser, tared
from stethos.plant.description import Sensor
from stethos.plant.network import WiredPlant
from stethos.plant.steady import steady_model

MISLEADING_CHANCE = 1e-6
"""The chance that a healthy sensor's evidence misleads."""
FAULTY_READS_ON = (0.5, 0.7)
"""The chances that a faulty sensor reads on, where the truth is off and where it is on."""
FAULTY_FREEZES = 0.3
"""The chance that a faulty sensor is seen to be frozen."""
FAULTY_LEVELS = (0.1, 0.4, 0.5)
"""The chances that a faulty sensor's level is normal, strays slightly, and strays far."""
MOVED_LEVELS = (0.02, 0.48, 0.5)
"""The same for a healthy sensor that a fault moves directly."""
SIDE_EFFECT_CHANCE = 0.4
"""The chance that a fault elsewhere moves it slightly."""
STRAY_DENSITY = 0.003
"""The likelihood of a large residual if the level strays. That of none, if it does not, is 1."""
LEAST_STRAY_DEVIATIONS = 4
"""The deviations below which that likelihood falls away."""
STRAY_FALL = 4
"""The power of the residual by which it does."""
FAINT_STRAY = 1e-4
"""The least that it falls to."""

_TRUTH = ("no", "yes")
_LEVELS = ("normal", "slight", "far")
_OK = "ok"

Evidence = dict[str, str | list[float]]


class BayesianDiagnoser(WindowDiagnoser):
    """The diagnoser that weighs candidates by their posterior probabilities."""

    def judge(self, window: SteadyWindow) -> list[CauseSet]:
        logic, circuit = network_of(self.plant)
        evidence = self._evidence(logic, window)
        states = circuit.most_probable(evidence).states
        parts = self.plant.catalog.fault_modes
        faults = {name: states[name] for name in parts if states[name] != _OK}
        groups = []
        for name in faults:
            others = {other: state for other, state in faults.items() if other != name}
            posteriors = circuit.posteriors(evidence | others)
            alternatives = [
                (int(state), chance)
                for part in parts
                if part not in others
                for state, chance in posteriors[part].items()
                if state != _OK
            ]
            least = tuning.RIVAL_SHARE * max(chance for _, chance in alternatives)
            groups.append([(cause, chance) for cause, chance in alternatives if chance >= least])
        choices = islice(product(*groups), tuning.MOST_DIAGNOSES)
        return [
            CauseSet(tuple(cause for cause, _ in choice), math.prod(chance for _, chance in choice))
            for choice in choices
            if choice
        ]

    def _evidence(self, logic: Logic, window: SteadyWindow) -> Evidence:
        seen = tared(self.model, self.windows.start(), window)
        orders = logic.orders(window.setting)
        evidence: Evidence = {order: _TRUTH[is_closed] for order, is_closed in orders.items()}
        is_on, is_off, has_level = logic.power(seen)
        spread = seen.whole_spread
        # A level that strays is spread evenly over its logarithm, from a few deviations up.
        deviations = np.abs(seen.residuals) / spread
        normal = np.exp(-np.minimum(deviations**2 / 2, 100))
        least = LEAST_STRAY_DEVIATIONS
        strays = STRAY_DENSITY * np.minimum(deviations / least, 1) ** STRAY_FALL
        strays = np.maximum(strays, np.where(seen.is_sharp, FAINT_STRAY, normal))
        is_far = np.abs(seen.residuals) > tuning.SLIGHT_SHARE * np.abs(seen.nominal) + spread
        for i, sensor in enumerate(self.plant.network.sensors):
            name = sensor.name
            if name in logic.signals and (is_on[i] or is_off[i]):
                evidence[f"{name} reads"] = _TRUTH[int(is_on[i])]
            if has_level[i] and window.is_known[i]:
                evidence[f"{name} level"] = [
                    normal[i],
                    strays[i] * ~is_far[i],
                    strays[i] * is_far[i],
                ]
            if not sensor.is_position:
                evidence[f"{name} frozen"] = _TRUTH[int(window.is_frozen[i])]
        return evidence


@lru_cache(maxsize=4)
def network_of(plant: WiredPlant) -> tuple[Logic, Circuit]:
    """A plant's logic, and the compiled network over it. A cause's state is its position."""
    logic = Logic(plant)
    model = steady_model(plant)
    net = BayesNet(plant.catalog.name)
    for name, causes in model.causes_of.items():
        chances = tuning.FAULT_CHANCE * model.priors[causes]
        net.add(name, (_OK, *map(str, causes)), [1 - chances.sum(), *chances])
    for name in logic.commanded:
        _add_fact(net, name, [], [0.5])
    for name, gate in logic.gates.items():
        causes = model.causes_of[gate.component] if gate.forced else []
        health = [_OK, *(next(iter(model.causes.all[cause].priors)) for cause in causes)]
        cases = product(health, product((False, True), repeat=len(gate.inputs)))
        table = [float(gate.forced.get(mode, gate.combine(inputs))) for mode, inputs in cases]
        _add_fact(net, name, [gate.component] * bool(causes) + list(gate.inputs), table)
    for sensor in plant.network.sensors:
        _add_sensor(net, logic, sensor)
    return logic, net.compile()


def _add_fact(net: BayesNet, name: str, parents: list[str], chances: list[float]) -> None:
    net.add(name, _TRUTH, [[1 - chance, chance] for chance in chances], parents)


def _add_sensor(net: BayesNet, logic: Logic, sensor: Sensor) -> None:
    name = sensor.name
    misleads = MISLEADING_CHANCE
    if name in logic.signals:
        reads = [misleads, 1 - misleads, *FAULTY_READS_ON]
        _add_fact(net, f"{name} reads", [name, logic.signals[name]], reads)
    if sensor.is_position:
        return
    _add_fact(net, f"{name} frozen", [name], [misleads, FAULTY_FREEZES])
    parents = list(dict.fromkeys([name, logic.moved[name], logic.disturbed]))
    table = []
    for states in product((False, True), repeat=len(parents)):
        holds = dict(zip(parents, states, strict=True))
        if holds[name]:
            table.append(FAULTY_LEVELS)
        elif holds[logic.moved[name]]:
            table.append(MOVED_LEVELS)
        else:
            slight = SIDE_EFFECT_CHANCE if holds[logic.disturbed] else misleads
            table.append((1 - slight - misleads, slight, misleads))
    net.add(f"{name} level", _LEVELS, table, parents)
