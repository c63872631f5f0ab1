"""Small models with delays, and their meaning by counting the steps for which each guard held."""

import math
import random
from functools import cache
from itertools import product

from model.noisy import MISREAD, price

from stethos import ModelBuilder
from stethos.system import Observation

WRONG = round(1000 * math.log10((1 - MISREAD) / MISREAD))
ORDERS = [
    {},
    {"switch.cmd": "on"},
    {"switch.cmd": "off"},
    {"valve.cmd": "on"},
    {"valve.cmd": "off"},
]


class Rig:
    """A switch feeds one slow stage, and that a second. A valve stands beside them.

    Modes are (switch, valve, first, second), and a stage's output is on only in its mode `on`.
    """

    def __init__(self, chance):
        spans = [(stage, to, chance.randint(1, 3)) for stage in (2, 3) for to in ("on", "off")]
        self.delays = {(stage, to): (n, n + chance.randint(0, 2)) for stage, to, n in spans}
        rig = ModelBuilder("rig")
        feed = None
        for place, name in enumerate(["switch", "valve", "first", "second"]):
            is_seen = place == 3 or chance.random() < 0.5
            out = (rig.observable if is_seen else rig.variable)(f"{name}.out", ["off", "on"])
            part = rig.component(name, initial="off")
            cause = feed if place > 1 else rig.command(f"{name}.cmd", ["on", "off", "none"])
            for source, target in (("off", "on"), ("on", "off")):
                part.mode(source, out.eq(source))
                after = [f"{n}steps" for n in self.delays[place, target]] if place > 1 else None
                part.transition(source, target, cause.eq(target), after=after)
            if place == 0 or chance.random() < 0.5:
                part.fault("dead", out.eq("off"), chance.choice([0.1, 0.04, 0.003]))
            feed = feed if place == 1 else out
        self.model = rig.build()
        self.parts = list(self.model.components.values())

    def readings(self, modes):
        outputs = {
            f"{p.name}.out": m.replace("dead", "off")
            for p, m in zip(self.parts, modes, strict=True)
        }
        return {name: outputs[name] for name in self.model.observables}

    def running(self, modes):
        fed = {2: modes[0], 3: modes[2]}
        wanted = {(stage, mode.replace("dead", "off")) for stage, mode in fed.items()}
        return sorted((stage, to) for stage, to in wanted if modes[stage] not in (to, "dead"))

    def moved(self, modes, commands, taken):
        after = [
            mode if mode == "dead" else commands.get(f"{part.name}.cmd", mode)
            for part, mode in zip(self.parts, modes, strict=True)
        ]
        for stage, target in taken:
            after[stage] = target
        return tuple(after)

    def clocks(self, modes, earlier, is_hidden=False):
        """For each running transition, its age and whether a fault started it."""
        return tuple(
            (move, dict(earlier).get(move, (0, is_hidden))) for move in self.running(modes)
        )

    def steps(self, modes, clocks, commands):
        older = [(move, (age + 1, is_hidden)) for move, (age, is_hidden) in clocks]
        options = [
            [(move,)] * (is_hidden or age >= self.delays[move][0])
            + [()] * (age < self.delays[move][1])
            for move, (age, is_hidden) in older
        ]
        for taken in product(*options):
            after = self.moved(modes, commands, sum(taken, ()))
            yield after, self.clocks(after, older)

    def struck(self, modes, clocks, place):
        """A fault may have lain hidden, so what it sets off may have happened too."""
        after = (*modes[:place], "dead", *modes[place + 1 :])
        known = set(dict(clocks))
        while True:
            yield after, self.clocks(after, clocks, is_hidden=True)
            started = set(self.running(after)) - known
            if not started:
                return
            known |= started
            after = self.moved(after, {}, started)


RIGS = {}


def case(seed):
    """A model, and a run in which a part may die."""
    chance = random.Random(seed)
    rig = Rig(chance)
    RIGS[id(rig.model)] = rig
    state = ("off",) * 4, ()
    run = []
    for time in range(16):
        commands = ORDERS[1] if time == 1 else chance.choice(ORDERS) if time % 5 == 4 else {}
        state = chance.choice(list(rig.steps(*state, commands)))
        if time == 7 and seed % 4:
            state = next(rig.struck(*state, chance.choice([0, 0, 2, 3])))
        readings = rig.readings(state[0])
        if chance.random() < 0.1:
            readings["second.out"] = chance.choice(["on", "off"])
        run.append(Observation(time, readings, commands))
    return rig.model, run


def costs(model, run):
    """The least cost of each set of up to two faults."""
    rig = RIGS[id(model)]
    runs = {((), ("off",) * 4, ()): 0}
    for time, readings, commands in run:
        waiting = [
            (faults, *after, cost)
            for (faults, *state), cost in runs.items()
            for after in (rig.steps(*state, commands) if time else [state])
        ]
        runs = {}
        for faults, modes, clocks, cost in waiting:
            paid = cost + WRONG * len(readings.items() - rig.readings(modes).items())
            runs[faults, modes, clocks] = min(paid, runs.get((faults, modes, clocks), paid))
            for place, part in enumerate(rig.parts):
                if part.faults and modes[place] != "dead" and len(faults) < 2:
                    more = tuple(sorted([*faults, (part.name, "dead")]))
                    dearer = cost + price(part, "dead")
                    waiting += [
                        (more, *after, dearer) for after in rig.struck(modes, clocks, place)
                    ]
    least = {}
    for (faults, *_), cost in runs.items():
        least[faults] = min(cost, least.get(faults, cost))
    return least


def cheapest_plan(rig, starts, goal, keep, bound):
    """The least (commands, steps) of a plan that is sure however the delays fall."""

    def following(states, commands, forced=None):
        for modes in states:
            moves = rig.running(modes)
            for taken in product(
                *([(move,)] if move == forced else [(move,), ()] for move in moves)
            ):
                yield rig.moved(modes, commands, sum(taken, ()))

    def in_time(states):
        later = states | frozenset(following(states, {}))
        return states if later == states else in_time(later)

    @cache
    def best(states, steps):
        if not all(map(keep, states)):
            return math.inf, 0
        if all(goal(modes) and keep(modes) for modes in in_time(states)):
            return 0, 0
        orders = [{**one, **other} for one in ORDERS[:3] for other in [{}, *ORDERS[3:]]]
        ways = [(len(commands), following(states, commands)) for commands in orders]
        if all(map(keep, in_time(states))):
            ways += [(0, following(in_time(states), {}, move)) for move in rig.delays]
        plans = [
            (paid + cost, length + 1)
            for paid, after in (ways if steps else [])
            for cost, length in [best(frozenset(after), steps - 1)]
        ]
        return min(plans, default=(math.inf, 0))

    cost, length = best(frozenset(starts), bound)
    return None if math.isinf(cost) else (cost, length)


RESET = ":transitions ((reset :when (off (cmd ?n)) :next off))"
COOLING = f"""(defvalues state (off on)) (defvalues order (on off no-command))
(defcomponent pump (?n) (:inputs ((cmd ?n) :type order)) (:outputs ((flow ?n) :type state))
  (:background :initial-mode off)
  (off :model (off (flow ?n)) :transitions ((start :when (on (cmd ?n)) :next starting)))
  (starting :model (off (flow ?n)) :transitions ((up :next running :after (3s 8s))))
  (running :model (on (flow ?n)))
  (tripped :type :fault-mode :probability 0.01 :model (off (flow ?n)) {RESET}))
(defcomponent switch (?n) (:inputs ((cmd ?n) :type order)) (:background :initial-mode off)
  (:outputs ((power ?n) :type state))
  (off :model (off (power ?n)) :transitions ((up :when (on (cmd ?n)) :next on)))
  (on :model (on (power ?n)) :transitions ((down :when (off (cmd ?n)) :next off))))
(defcomponent plate (?n) (:inputs ((power ?n) :type state) ((flow ?n) :type state))
  (:background :initial-mode cool)
  (cool :transitions
    ((heat :when (and (on (power ?n)) (off (flow ?n))) :next hot :after (40s 60s))))
  (hot))
(defmodule loop () (:structure (pump p) (switch load) (plate plate))
  (:connections (= (flow plate) (flow p)) (= (power plate) (power load))))
(defsystem (:structure (loop)) (:commands (cmd p) (cmd load)) (:observables (flow p)))"""
"""A plate that overheats under load, unless a pump runs."""
TRIP = (
    "time,p.cmd,load.cmd,p.flow\n0,,,off\n1,on,,off\n5,,,on\n6,,on,on\n7,,,on\n8,,,off\n9,,,off\n"
)
