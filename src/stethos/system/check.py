"""Checks that a diagnoser keeps its protocol, in the manner of scikit-learn's estimator checks."""

import json
import math
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial

from stethos._base.files import PathLike
from stethos.errors import InputError
from stethos.system.diagnoser import Candidate, Candidates, Diagnoser, Diagnosis, Knowledgeable
from stethos.system.registry import find_diagnoser, load_system, make_diagnoser
from stethos.system.scenario import Scenario
from stethos.system.system import Catalog, System

SIMULATED_SCENARIOS = 3
LISTED_CANDIDATES = 100
"""How many of a diagnosis's candidates are looked at."""

_WEIGHT_TOLERANCE = 1e-6
_GENEROUS_BUDGET = 60.0


def check_diagnoser(
    diagnoser: PathLike | Callable[..., Diagnoser],
    system: PathLike | System,
    scenarios: Iterable[Scenario] | None = None,
) -> None:
    """Raise an `AssertionError` that names the first rule of the protocol that a diagnoser breaks.

    Whether its answers are right is for `bench` to say.

    Args:
        diagnoser: A class or function that makes diagnosers, or its name.
        system: A system, its file, or a built-in name such as "adapt-lite".
        scenarios: Those to run it on. By default, a few that the system simulates.

    For example, `stethos.check_diagnoser(MyDiagnoser, "adapt-lite")` in a test.
    """
    system = load_system(system)
    factory = find_diagnoser(diagnoser)
    runs = list(system.scenarios(SIMULATED_SCENARIOS, 0) if scenarios is None else scenarios)
    if not runs:
        raise InputError("a diagnoser is checked on at least one scenario")
    make = partial(make_diagnoser, factory, system)
    _require(isinstance(make(), Diagnoser), "a diagnoser has the methods observe and diagnosis")
    try:
        factory(system, budget=_GENEROUS_BUDGET)
    except TypeError as error:
        raise AssertionError(f"a factory takes the keyword budget: {error}") from error
    for scenario in runs:
        try:
            _check_run(make, system.catalog, scenario)
        except AssertionError as error:
            raise AssertionError(f"{error} (in the scenario {scenario.name})") from error
    _check_knowledge(make, system.catalog, runs[0])


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)


def _check_run(make: Callable[[], Diagnoser], catalog: Catalog, scenario: Scenario) -> None:
    diagnoser = make()
    bystander = make()
    answer = diagnoser.diagnosis()
    _check_diagnosis(answer, catalog)
    _require(not answer.detected, "a fresh diagnoser has detected nothing")
    for observation in scenario.observations:
        given = deepcopy(observation)
        diagnoser.observe(given)
        # As text, since NaN equals nothing.
        _require(repr(given) == repr(observation), "an observation is left as it was given")
        earlier = answer
        answer = diagnoser.diagnosis()
        if answer is not earlier:
            _check_diagnosis(answer, catalog)
    _check_details(answer)
    gist = _gist(answer)
    _require(_gist(diagnoser.diagnosis()) == gist, "asking twice gives the same diagnosis")
    _require(not bystander.diagnosis().detected, "diagnosers share no state")
    _require(
        _gist(_last_diagnosis(bystander, scenario)) == gist,
        "the same scenario gives the same diagnosis, even if it is asked for only at the end",
    )


def _check_diagnosis(diagnosis: Diagnosis, catalog: Catalog) -> None:
    _require(isinstance(diagnosis, Diagnosis), "the method diagnosis returns a Diagnosis")
    _require(isinstance(diagnosis.candidates, Candidates), "candidates come as Candidates")
    count = diagnosis.candidates.count
    listed = diagnosis.candidates.first(LISTED_CANDIDATES)
    _require(len(listed) == min(count, LISTED_CANDIDATES), "count is the number of candidates")
    _require(diagnosis.detected or not listed, "only a detected fault has candidates")
    _require(listed or not diagnosis.isolated, "an isolated fault has a candidate")
    for candidate in listed:
        _check_faults(candidate, catalog)
    weights = [candidate.weight for candidate in listed]
    _require(all(weight >= 0 for weight in weights), "a weight is 0 or more")
    _require(weights == sorted(weights, reverse=True), "candidates come best first")
    if listed and len(listed) == count:
        total = sum(weights)
        is_whole = math.isclose(total, 1, abs_tol=_WEIGHT_TOLERANCE)
        _require(is_whole, f"weights sum to 1, and not to {total:g}")


def _check_faults(candidate: Candidate, catalog: Catalog) -> None:
    _require(candidate.faults, "a candidate has a fault")
    for component, mode in candidate.faults.items():
        is_known = mode in catalog.fault_modes.get(component, ())
        is_known |= catalog.is_unstated(component, mode)
        _require(is_known, f"a fault is one of the catalog's, and {component} = {mode} is not")


def _check_details(diagnosis: Diagnosis) -> None:
    candidates = diagnosis.candidates.first(LISTED_CANDIDATES)
    for details in (diagnosis.details, *(candidate.details for candidate in candidates)):
        try:
            json.dumps(dict(details), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise AssertionError(f"details are JSON values: {error}") from error


def _check_knowledge(make: Callable[[], Diagnoser], catalog: Catalog, scenario: Scenario) -> None:
    diagnoser = make()
    if not isinstance(diagnoser, Knowledgeable):
        return
    pieces = list(diagnoser.knowledge())
    _require(all(isinstance(piece, str) for piece in pieces), "knowledge is a list of names")
    whole = _gist(_last_diagnosis(make(), scenario))
    unchanged = _last_diagnosis(diagnoser.without([]), scenario)
    _require(_gist(unchanged) == whole, "dropping no knowledge changes no diagnosis")
    if pieces:
        for degraded in (diagnoser.without([0]), diagnoser.altered([0], 0)):
            _require(degraded is not diagnoser, "without and altered give a fresh diagnoser")
            _check_diagnosis(_last_diagnosis(degraded, scenario), catalog)
    is_intact = _gist(_last_diagnosis(diagnoser, scenario)) == whole
    _require(is_intact, "without and altered leave the diagnoser as it was")


def _last_diagnosis(diagnoser: Diagnoser, scenario: Scenario) -> Diagnosis:
    for observation in scenario.observations:
        diagnoser.observe(observation)
    return diagnoser.diagnosis()


def _gist(diagnosis: Diagnosis) -> object:
    """What two runs must agree on. Candidates of one weight may come in any order."""
    listed = diagnosis.candidates.first(LISTED_CANDIDATES)
    faults = sorted(sorted(candidate.faults.items()) for candidate in listed)
    return diagnosis.detected, diagnosis.isolated, diagnosis.candidates.count, faults
