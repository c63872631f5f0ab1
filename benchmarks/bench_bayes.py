"""Posteriors beside pyAgrum, and the battery block on NASA's discharge curves."""

import numpy as np
import pyagrum
from measuring import DATA, cpu_seconds, report

from stethos import BatteryModel, BayesNet, Monitor

TARGETS = {"alarm": 30, "hepar2": 30, "win95pts": 30, "pathfinder": 8, "andes": 8}
CASES, PEER_CASES = 1000, 40


def leaf_cases(net: BayesNet) -> list[dict[str, str]]:
    """Evidence on every leaf, drawn from the network itself."""
    rng, drawn = np.random.default_rng(0), {}
    while len(drawn) < len(net.variables):
        for name, states, parents, table in net.variables.values():
            if name not in drawn and all(parent in drawn for parent in parents):
                edges = table[tuple(drawn[parent] for parent in parents)].cumsum(axis=-1)
                drawn[name] = np.minimum(
                    (rng.random((CASES, 1)) > edges).sum(axis=1), len(states) - 1
                )
    leaves = set(drawn) - {parent for each in net.variables.values() for parent in each.parents}
    return [{k: net.variables[k].states[drawn[k][i]] for k in leaves} for i in range(CASES)]


def peer_network(net: BayesNet) -> pyagrum.BayesNet:
    peer = pyagrum.BayesNet()
    for name, states, _, _ in net.variables.values():
        peer.add(pyagrum.LabelizedVariable(name, name, list(states)))
    for name, _, parents, table in net.variables.values():
        for parent in reversed(parents):
            peer.addArc(parent, name)
        peer.cpt(name).fillWith(table.ravel().tolist())
    return peer


def network(name: str, target: int) -> None:
    path = DATA / f"networks/bif/{name}.bif"
    (compiling,) = cpu_seconds(lambda: BayesNet.from_file(path).compile(), rounds=1)
    net = BayesNet.from_file(path)
    circuit, cases, peer = net.compile(), leaf_cases(net), peer_network(net)
    others = [node for node in net.variables if node not in cases[0]]

    def ask(engine: pyagrum.LazyPropagation, case: dict[str, str]) -> list:
        engine.setEvidence(case)
        engine.makeInference()
        return [engine.posterior(node) for node in others]

    engines = [pyagrum.ShaferShenoyInference(peer), pyagrum.LazyPropagation(peer)]
    for engine in engines:
        engine.setNumberOfThreads(1)
        ours = list(circuit.posteriors(cases[0])[others[0]].values())
        assert np.allclose(ask(engine, cases[0])[0].tolist(), ours)
    batch, single, *theirs = cpu_seconds(
        lambda: circuit.posterior_table(cases),
        lambda: [circuit.posteriors(case) for case in cases],
        *(lambda e=e: [ask(e, case) for case in cases[:PEER_CASES]] for e in engines),
        rounds=2,
    )
    peer_rate = PEER_CASES / min(theirs)
    gates = len(circuit.gates)
    report(
        f"{name}: read and compile {gates:,} gates", compiling, "s", most=3 * (name == "pathfinder")
    )
    report(f"{name}: pyAgrum, the faster of its two engines", peer_rate, "queries/s")
    report(f"{name}: a batch against it", CASES / batch / peer_rate, "x", least=target)
    report(f"{name}: single calls against it", CASES / single / peer_rate, "x", least=100)


def battery(cell: str) -> None:
    table = np.loadtxt(DATA / f"battery/{cell}_discharge.csv", delimiter=",", skiprows=1)
    runs = {int(n): table[table[:, 0] == n][:, 1:4] * [1, 1, -1] for n in np.unique(table[:, 0])}
    ends = {number: run[run[:, 2] > 0.5][-1, 0] for number, run in runs.items()}
    block = BatteryModel.fit(*runs[4].T).call()
    text = f"RATE 1Hz; INPUT volts, amps: float; SPEC LAST -> {block}.remaining < 0;"
    monitor, errors = Monitor.from_text(text), []
    for number in (each for each in runs if each >= 7):
        time, volts, amps = runs[number][runs[number][:, 0] <= ends[number] / 2].T
        left = monitor.run({"time": time, "volts": volts, "amps": amps}).worst["0"].value
        errors.append(np.array([time[-1] + left, ends[4]]) / ends[number] - 1)
    ours, repeated = 100 * np.median(np.abs(errors), axis=0)
    report(f"{cell}: median error of the predicted end", ours, "%", most=8)
    report(f"{cell}: the same for repeating discharge 4", repeated, "%")


if __name__ == "__main__" and DATA.is_dir():
    for name, target in TARGETS.items():
        network(name, target)
    for cell in ("B0047", "B0025"):
        battery(cell)
