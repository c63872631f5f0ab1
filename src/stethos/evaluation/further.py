"""The metrics that the paper leaves to future work, in its sections 5.1 to 5.3."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

import numpy as np

from stethos._base.budget import Budget
from stethos.circuit import Netlist
from stethos.circuit.diagnosers import Exact, Group
from stethos.evaluation.metrics import Claim, Scores, expected_tests, final_claim
from stethos.evaluation.result import RunRecord
from stethos.evaluation.use_case import TEST, UseCase
from stethos.system import Candidate, Catalog, Fault, Observation, System
from stethos.system.describer import sizes_of

# The 2026 competition's measure: an answer's utility against the true ambiguity group.
#
# The true group holds every minimum diagnosis of a circuit's readings. Nothing in them tells its
# members apart, so the utility is averaged over them all, and divided by the group's own.

MOST_COMPARED = 1000
"""The most members of a group that are compared. A larger group is sampled."""

_SLICES = 100  # of search for the true group: a count, so that scores repeat
_SECONDS = 10.0

_Items = tuple[tuple[str, Any], ...]


def relative_utility(
    answer: Group | Sequence[Candidate], netlist: Netlist, observations: Sequence[Observation]
) -> float | None:
    """The measure, or None if the true group is not found, or is worth nothing itself."""
    key = tuple((t, (*read.items(),), (*given.items(),)) for t, read, given in observations)
    truths, true_group = _true_group(netlist, key)
    if true_group <= 0:
        return None
    candidates = _members(answer, seed=1) if isinstance(answer, Group) else answer
    return _mean_utility(candidates, truths, len(netlist.gates)) / true_group


@lru_cache(maxsize=1)  # a campaign runs every algorithm on one scenario, and then the next
def _true_group(
    netlist: Netlist, observations: tuple[tuple[float, _Items, _Items], ...]
) -> tuple[list[Candidate], float]:
    """The group's members, and its utility against itself."""
    engine = Exact(netlist)
    for time, sensors, commands in observations:
        engine.observe(Observation(time, dict(sensors), dict(commands)))
    diagnosis = engine.diagnosis(Budget(_SECONDS, _SLICES))
    group = diagnosis.candidates
    if diagnosis.complete and not diagnosis.detected:
        return [Candidate({})], 1.0
    if not diagnosis.complete or not isinstance(group, Group):
        return [], 0.0
    truths = _members(group, seed=0)
    return truths, _mean_utility(_members(group, seed=1), truths, len(netlist.gates))


def _members(group: Group, seed: int) -> list[Candidate]:
    members = list(group) if group.count <= MOST_COMPARED else group.sample(MOST_COMPARED, seed)
    return [Candidate(member.faults) for member in members]


def _mean_utility(candidates: Sequence[Candidate], truths: Sequence[Candidate], f: int) -> float:
    """Eq. 39, averaged over equally likely truths of one size."""
    columns = {fault: None for truth in truths for fault in truth.faults.items()}
    numbers = {fault: number for number, fault in enumerate(columns)}

    def incidence(listed: Sequence[Candidate]) -> np.ndarray:
        matrix = np.zeros((len(listed), len(numbers)), np.float32)
        for row, candidate in zip(matrix, listed, strict=True):
            row[[numbers[fault] for fault in candidate.faults.items() if fault in numbers]] = 1
        return matrix

    true_faults = incidence(truths).T
    means = []
    for start in range(0, len(candidates), MOST_COMPARED):
        some = candidates[start : start + MOST_COMPARED]
        shared = (incidence(some) @ true_faults).astype(float)
        sizes = np.array([[len(candidate.faults)] for candidate in some])
        tests = expected_tests(len(truths[0].faults) - shared, f - sizes)
        tests += expected_tests(sizes - shared, sizes)
        means += (1 - tests.mean(axis=1) / f).tolist()
    return float(np.average(means, weights=[candidate.weight for candidate in candidates]))


_NOT_SIZES = ("Time", "Duration")  # the endings of parameters that say when, and not how much
_TIE = 9  # decimals, within which two weights are equal


def further_scores(result: RunRecord, system: System, scores: Scores, use_case: UseCase) -> Scores:
    """The further metrics of a run, whose other `scores` are known."""
    catalog = system.catalog
    claim = final_claim(result)
    broken = {fault.component for fault in result.faults}
    suspicion = claim.component_weights()
    further: Scores = {
        "utl_group": None,
        "size_error": size_error(claim.candidates, result.faults),
        "recovery_cost": recovery_cost(claim, broken, catalog, use_case),
        "probes": probes(suspicion, broken, len(catalog.fault_modes)) if broken else None,
    }
    if isinstance(system, Netlist) and result.observations:
        answer = claim.group or claim.candidates
        further["utl_group"] = relative_utility(answer, system, result.observations)
    merits = _merits(result, scores | further, catalog, use_case)
    weights = {name: weight for name, weight in use_case.weights.items() if name in merits}
    total = math.fsum(weights.values())
    earned = math.fsum(weight * merits[name] for name, weight in weights.items())
    return further | {"weighted": earned / total if total else None}


def size_error(candidates: Sequence[Candidate], faults: Sequence[Fault]) -> float | None:
    """The mean relative error of the sizes that candidates give to the faults they name rightly."""
    errors = []
    for fault, parameter, size in _sizes(faults):
        estimates = [
            (candidate.weight, abs(estimate - size) / abs(size))
            for candidate in candidates
            if candidate.weight and candidate.faults.get(fault.component) == fault.mode
            if (estimate := _estimate(candidate, fault.component, parameter)) is not None
        ]
        if estimates:
            total = sum(weight for weight, _ in estimates)
            errors.append(sum(weight * error for weight, error in estimates) / total)
    return _finite(sum(errors) / len(errors)) if errors else None


def _sizes(faults: Sequence[Fault]) -> Iterator[tuple[Fault, str, float]]:
    """The sizes of each component's last fault. An error relative to 0 has no meaning."""
    for fault in {fault.component: fault for fault in faults}.values():
        for parameter, value in fault.parameters.items():
            if not parameter.endswith(_NOT_SIZES) and (size := _finite(value)):
                yield fault, parameter, size


def _estimate(candidate: Candidate, component: str, parameter: str) -> float | None:
    return _finite((sizes_of(candidate) or {}).get(component, {}).get(parameter))


def _finite(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    return None


def recovery_cost(claim: Claim, broken: set[str], catalog: Catalog, use_case: UseCase) -> float:
    """The cost of replacing what a candidate accuses, then finding and replacing what it missed."""
    f = len(catalog.fault_modes)
    replaced = claim.component_weights() | dict.fromkeys(broken, 1.0)
    parts = (chance * use_case.replacement(name, catalog) for name, chance in replaced.items())
    tests = (1 - claim.by_component(broken, f).sru) * f
    return math.fsum(parts) + tests * use_case.costs.get(TEST, 1.0)


def probes(suspicion: Mapping[str, float], broken: set[str], f: int) -> float:
    """How many components are tested, the most suspect first, until every broken one is found.

    >>> probes({"a": 0.9, "b": 0.5, "c": 0.5}, {"b"}, 10)
    2.5
    """
    weights = {name: round(weight, _TIE) for name, weight in suspicion.items()}
    least = min(weights.get(name, 0.0) for name in broken)
    before = sum(weight > least for weight in weights.values())
    tied = sum(weight == least for weight in weights.values()) if least else max(f - before, 1)
    wanted = sum(weights.get(name, 0.0) == least for name in broken)
    return float(before + expected_tests(wanted, tied))


def _merits(
    result: RunRecord, scores: Scores, catalog: Catalog, use_case: UseCase
) -> dict[str, float]:
    """Each metric that applies to this scenario, from 0 for the worst to 1 for the best."""
    known = {name: value for name, value in scores.items() if value is not None}
    merits: dict[str, float]
    merits = {name: known[name] for name in ("da", "utl", "sru", "dru", "sat") if name in known}
    merits |= {"fp": 1 - known["fp"], "err": 1 / (1 + known["err"])}
    broken = {fault.component for fault in result.faults}
    least_cost = math.fsum(use_case.replacement(name, catalog) for name in broken)
    cost = known["recovery_cost"]
    merits["recovery_cost"] = least_cost / cost if cost else 1.0
    if "utl_group" in known:
        merits["utl_group"] = known["utl_group"]
    if any(_sizes(result.faults)):
        merits["size_error"] = 1 - known.get("size_error", 1.0)
    if broken:
        merits |= {"fn": 1 - known["fn"], "probes": len(broken) / known["probes"]}
        left = fmean(result.end - fault.time for fault in result.faults)
        merits["fd"] = _promptness(scores["fd"], result.end - min(f.time for f in result.faults))
        merits["fi"] = _promptness(scores["fi"], left)
    return {
        name: 0.0 if result.failure else min(max(merit, 0), 1) for name, merit in merits.items()
    }


def _promptness(delay: float | None, left: float) -> float:
    """1 for an answer at once, a half for one as the run ends, and 0 for none."""
    if delay is None:
        return 0.0
    return left / (left + delay) if delay and left > 0 else 1.0
