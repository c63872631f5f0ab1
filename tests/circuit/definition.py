"""Circuit diagnosis straight from its definition."""

from itertools import combinations, product

from stethos.circuit import Gate, Netlist
from stethos.system import Observation

TRUTH = {
    "and": all,
    "or": any,
    "nand": lambda bits: not all(bits),
    "nor": lambda bits: not any(bits),
    "xor": lambda bits: sum(bits) % 2 == 1,
    "xnor": lambda bits: sum(bits) % 2 == 0,
    "buffer": all,
    "inverter": lambda bits: not all(bits),
}


def random_netlist(random, gates, stuck_at=False):
    """Its gates are in order of evaluation."""
    inputs = [f"a{i}" for i in range(random.randint(2, 4))]
    nets, made = list(inputs), []
    for i in range(gates):
        kind = random.choice(list(TRUTH))
        width = 1 if kind in ("buffer", "inverter") else random.randint(2, 3)
        made.append(Gate(f"g{i}", kind, tuple(random.choices(nets[-7:], k=width)), f"n{i}"))
        nets.append(f"n{i}")
    outputs = {nets[-1], *random.sample(nets[len(inputs) :], 3)}
    return Netlist("random", inputs, sorted(outputs), made, stuck_at=stuck_at)


def random_readings(random, netlist, count, missing):
    ports = [*netlist.inputs, *netlist.outputs]
    return [
        {net: random.random() < 0.5 for net in ports if random.random() >= missing}
        for _ in range(count)
    ]


def observations(netlist, readings):
    unread = dict.fromkeys(netlist.graph.nets)
    pairs = ((Observation(t, unread), Observation(t, each)) for t, each in enumerate(readings))
    return [each for pair in pairs for each in pair]


def explains(netlist, reading, faults):
    unread = [net for net in netlist.inputs if net not in reading]
    free = [gate.output for gate in netlist.gates if faults.get(gate.name) == "faulty"]
    for guess in product([False, True], repeat=len(unread + free)):
        values = {**reading, **dict(zip(unread + free, guess, strict=True))}
        for gate in netlist.gates:
            if gate.name not in faults:
                values[gate.output] = TRUTH[gate.kind]([values[net] for net in gate.inputs])
            elif faults[gate.name] != "faulty":
                values[gate.output] = faults[gate.name] == "stuckAt1"
        if reading.items() <= values.items():
            return True
    return False


def is_diagnosis(netlist, readings, faults):
    symptoms = [i for i, each in enumerate(readings) if not explains(netlist, each, {})]
    since = readings[symptoms[0] :] if symptoms else []
    return all(explains(netlist, each, faults) for each in since)


def diagnoses(netlist, readings, size):
    modes = ["stuckAt0", "stuckAt1"] if netlist.stuck_at else ["faulty"]
    return {
        frozenset(zip(names, chosen, strict=True))
        for names in combinations([gate.name for gate in netlist.gates], size)
        for chosen in product(modes, repeat=size)
        if is_diagnosis(netlist, readings, dict(zip(names, chosen, strict=True)))
    }


def minimum_diagnoses(netlist, readings):
    groups = (diagnoses(netlist, readings, size) for size in range(len(netlist.gates) + 1))
    return next(filter(None, groups), set())


def minimal_diagnoses(netlist, readings):
    every = [d for n in range(len(netlist.gates) + 1) for d in diagnoses(netlist, readings, n)]
    return {each for each in every if not any(other < each for other in every)}
