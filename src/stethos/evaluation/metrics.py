"""DXF's thirteen metrics, for a scenario and for a system."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from stethos.circuit.diagnosers import Group
from stethos.dxf.messages import Answer
from stethos.evaluation.answers import CUT_NOTE, Named, named, unlisted
from stethos.evaluation.result import RunRecord
from stethos.system import Candidate, Candidates, Catalog, Fault, Observation

METRICS = {
    "fd": "detection time (ms)",
    "fn": "false negatives",
    "fp": "false positives",
    "da": "detection accuracy",
    "fi": "isolation time (ms)",
    "err": "classification errors",
    "utl": "utility",
    "sat": "consistency",
    "cpu": "CPU time (ms)",
    "mem": "peak memory (kB)",
    "ia": "isolation accuracy",
    "sru": "system repair utility",
    "dru": "diagnosis repair utility",
}
BY_COMPONENT = ("err_component", "utl_component")
FURTHER = {
    "utl_group": "utility against the group",
    "size_error": "error in size",
    "recovery_cost": "cost of recovery",
    "probes": "probes",
    "weighted": "weighted score",
}

Scores = dict[str, float | None]
Consistency = Callable[[Sequence[Observation], Mapping[str, str]], bool]


class IsolationScores(NamedTuple):
    """The scores of a set of candidates against the true faults."""

    err: float
    sru: float
    dru: float

    @property
    def utl(self) -> float:
        """The utility."""
        return self.sru + self.dru - 1  # Eq. 37


def expected_tests(wanted: Any, among: Any) -> Any:
    """How many tests, in random order, find all the wanted components (Eq. 30).

    It takes numbers, or arrays of them.
    """
    return wanted * (among + 1) / (wanted + 1)


def isolation(candidate: Set[object], truth: Set[object], f: int) -> IsolationScores:
    """Eqs. 7, 15 and 17 for one candidate, among `f` components that can fail.

    >>> isolation({"a", "b"}, {"b", "c"}, 10)
    IsolationScores(err=2, sru=0.55, dru=0.85)
    """
    return _isolation(len(candidate), len(truth), len(candidate & truth), f)


def _isolation(size: int, true_size: int, shared: int, f: int) -> IsolationScores:
    missed = true_size - shared
    accused = size - shared
    sru = 1 - expected_tests(missed, max(f - size, 0)) / max(f, 1)
    dru = 1 - expected_tests(accused, size) / max(f, 1)
    return IsolationScores(missed + accused, sru, dru)


class Claim(NamedTuple):
    """A run's last isolation, with all that is known of the candidates that it does not list."""

    candidates: list[Candidate]  # those listed, with weights that sum to 1
    weights: dict[Named, float]  # of each fault, over all the candidates if that is known
    group: Group | None = None
    is_cut: bool = False  # whether utility is of the first candidates only

    def component_weights(self) -> dict[str, float]:
        """The weight of each suspect, in any mode."""
        weights: dict[str, float] = {}
        for (component, _), weight in self.weights.items():
            weights[component] = weights.get(component, 0.0) + weight
        return weights

    def by_mode(self, truth: Mapping[str, str], f: int) -> IsolationScores:
        """Its scores, where a wrong mode is one miss and one false accusation."""
        return self._scores(set(truth.items()), len(truth), f)

    def by_component(self, truth: Set[str], f: int) -> IsolationScores:
        """Its scores, whatever the modes."""
        listed = (fault for candidate in self.candidates for fault in candidate.faults.items())
        right = {fault for fault in (*self.weights, *listed) if fault[0] in truth}
        return self._scores(right, len(truth), f)

    def _scores(self, right: Set[Named], true_size: int, f: int) -> IsolationScores:
        """A candidate's scores depend only on its size, and on how many of its faults are right."""
        if self.group:
            counts = self.group.overlaps(right)
            weights = [count / self.group.count for count in counts]
            shapes = [(len(counts) - 1, shared) for shared in range(len(counts))]
        else:
            weights = [candidate.weight for candidate in self.candidates]
            shapes = [(len(c.faults), len(c.faults.items() & right)) for c in self.candidates]
        pairs = [pair for pair in zip(weights, shapes, strict=True) if pair[0]]
        mean = _weighted(
            [weight for weight, _ in pairs],
            [_isolation(size, true_size, shared, f) for _, (size, shared) in pairs],
        )
        if not self.is_cut:
            return mean
        # Errors add up fault by fault, so the faults' weights give them for all the candidates.
        signed = (-weight if fault in right else weight for fault, weight in self.weights.items())
        return mean._replace(err=max(true_size + math.fsum(signed), 0.0))


def final_claim(result: RunRecord) -> Claim:
    """What a run is scored on."""
    candidates = final_candidates(result)
    last = next((answer for answer in reversed(result.answers) if answer.isolated), None)
    is_cut = bool(last and not result.failure and last.notes.startswith(CUT_NOTE))
    if last and is_cut and (whole := unlisted(last)):
        return Claim(candidates, whole.weights, whole.group, is_cut=whole.group is None)
    return Claim(candidates, Candidates.of(candidates).fault_weights(), is_cut=is_cut)


def final_candidates(result: RunRecord) -> list[Candidate]:
    """Those of the last isolation, with weights that sum to 1, or else "all healthy"."""
    isolating = [answer for answer in result.answers if answer.isolated]
    if result.failure or not isolating or not isolating[-1].candidates:
        return [Candidate({})]
    candidates = isolating[-1].candidates
    largest = max(candidate.weight for candidate in candidates)  # so that the sum cannot overflow
    total = math.fsum(candidate.weight / largest for candidate in candidates)
    return [
        candidate._replace(weight=candidate.weight / largest / total) for candidate in candidates
    ]


def score(result: RunRecord, catalog: Catalog, is_consistent: Consistency | None = None) -> Scores:
    """DXF's metrics of one run, by their keys.

    A failed scenario is wrong on detection, isolates nothing, and has no utility.
    """
    f = len(catalog.fault_modes)
    truth = {fault.component: fault.mode for fault in result.faults}
    claim = final_claim(result)
    exact = claim.by_mode(truth, f)
    loose = claim.by_component(truth.keys(), f)
    if result.failure:
        # Utility is sru + dru - 1, and a run that accuses nobody has all of dru.
        exact = exact._replace(sru=0.0, dru=1.0)
        loose = loose._replace(sru=0.0, dru=1.0)
    sat = None
    if is_consistent and result.observations:
        held = [] if result.failure else claim.candidates
        sat = math.fsum(c.weight for c in held if is_consistent(result.observations, c.faults))
    return {
        **_detection(result),
        "fi": None if result.failure else _mean(_isolation_times(result.faults, result.answers)),
        "err": exact.err,
        "utl": exact.utl,
        "sat": sat,
        "cpu": result.cpu,
        "mem": result.mem,
        "ia": f - exact.err,
        "sru": exact.sru,
        "dru": exact.dru,
        "err_component": loose.err,
        "utl_component": loose.utl,
        "faults": len(truth),
    }


def _weighted(weights: list[float], scores: list[IsolationScores]) -> IsolationScores:
    columns = zip(*scores, strict=True)
    total = math.fsum(weights)
    return IsolationScores(
        *(math.fsum(map(float.__mul__, weights, row)) / total for row in columns)
    )


def _detection(result: RunRecord) -> Scores:
    injected = min((fault.time for fault in result.faults), default=math.inf)
    detected = next((answer.time for answer in result.answers if answer.detected), math.inf)
    is_faulty = injected < math.inf
    if result.failure:
        missed = is_faulty
        early = not is_faulty
    else:
        missed = is_faulty and detected == math.inf
        early = detected < injected
    is_right = not (missed or early)
    delay = detected - injected if is_faulty and is_right else None
    return {"fd": delay, "fn": int(missed), "fp": int(early), "da": int(is_right)}


def _isolation_times(faults: Sequence[Fault], answers: Sequence[Answer]) -> Iterator[float]:
    edges = [
        (answer.time, named(answer))
        for i, answer in enumerate(answers)
        if answer.isolated and not (i and answers[i - 1].isolated)
    ]
    first = {(fault.component, fault.mode): fault.time for fault in reversed(faults)}
    for fault, injected in first.items():
        for time, suspects in edges:
            if time >= injected and fault in suspects:
                yield time - injected
                break


def samples(scenarios: Iterable[Scores], metric: str) -> list[float]:
    """The values that a system's metric is the mean of."""
    counted = (scores for scores in scenarios if metric != "fn" or scores["faults"])
    return [value for scores in counted if (value := scores.get(metric)) is not None]


def score_system(scenarios: Sequence[Scores]) -> Scores:
    """A system's metrics: the means over its scenarios, by Eq. 19 of the DXF paper.

    It adds the sums of `err` and `sat`, which are what the paper's tables print.
    """
    names = [*METRICS, *BY_COMPONENT, *FURTHER]
    scores = {name: _mean(samples(scenarios, name)) for name in names}
    scores["fn"] = scores["fn"] or 0.0
    for name in ("err", "sat"):
        values = samples(scenarios, name)
        scores[f"{name}_sum"] = math.fsum(values) if values else None
    return scores


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return math.fsum(listed) / len(listed) if listed else None
