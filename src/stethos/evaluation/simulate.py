"""A simulated suite as files."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stethos import dxf
from stethos._base.files import PathLike
from stethos._base.names import find_name
from stethos._base.notices import collected
from stethos._base.options import refuse_given
from stethos.errors import InputError
from stethos.evaluation import loop as closed_loop
from stethos.evaluation.campaign import file_name
from stethos.evaluation.outcome import open_system
from stethos.model import Model
from stethos.model.measurements import Measurements, measure
from stethos.model.tracking import recovery
from stethos.plant import Conditions, Plant
from stethos.system import Fault, Scenario, System, labels
from stethos.system.scenario import NOTHING


class Simulation(NamedTuple):
    """The files of a simulated suite."""

    catalog: str | None  # a closed loop has none
    scenarios: dict[str, Sequence[Fault]]  # each file's injected faults
    time_unit: str | None
    warnings: list[str]
    telemetry: Mapping[str, Sequence[Fault]] = NOTHING  # a model's logs, with times in seconds
    loop: Mapping[str, closed_loop.LoopRun] = NOTHING  # how the run in each log went

    @property
    def exit_status(self) -> int:
        """1 if a closed loop broke what it had to keep, or missed a goal in reach. Otherwise 0."""
        runs = self.loop.values()
        return int(any(run.keep_broken or run.recoverable > run.regained for run in runs))

    def to_json(self) -> dict[str, Any]:
        """What `stethos simulate --json` prints."""
        return {
            "catalog": self.catalog,
            "scenarios": _listed(self.scenarios),
            "time_unit": self.time_unit,
            "telemetry": _listed(self.telemetry),
            **({"loop": closed_loop.to_json(self.loop)} if self.loop else {}),
            "warnings": self.warnings,
        }


def _listed(files: Mapping[str, Sequence[Fault]]) -> list[dict[str, Any]]:
    return [
        {"file": path, "faults": [fault._asdict() for fault in faults]}
        for path, faults in files.items()
    ]


def simulate(
    system: System | PathLike,
    folder: PathLike,
    *,
    count: int = 20,
    seed: int = 0,
    progress: Callable[[Iterable[Any]], Iterable[Any]] = iter,
    conditions: Conditions | None = None,
    goal: recovery.Conditions = (),
    keep: recovery.Conditions = (),
) -> Simulation:
    """Write seeded scenarios with injected faults, and the system's catalog.

    Equations, and a model that describes its sensors, also get each scenario as a table.

    Args:
        system: A system, its file, or a built-in name such as "adapt-lite".
        folder: Where the files go.
        count: How many scenarios.
        seed: The same seed gives the same files.
        progress: Wraps the loop over the scenarios.
        conditions: What makes a plant's runs harder.
        goal: With one, a model runs in a closed loop with its own diagnoser and planner.
        keep: What that loop must keep true.

    Returns:
        The files, each with its injected faults.

    For example, `stethos.simulate("adapt-lite", "runs", count=5).scenarios`.
    """
    if count < 1 or seed < 0:
        raise InputError("the count must be at least 1, and the seed at least 0")
    telemetry = {}
    scenarios = {}
    time_unit = None
    with collected() as warnings:
        system = open_system(system)
        if conditions and conditions != Conditions():
            if not isinstance(system, Plant):
                raise InputError("only a plant, such as adapt-lite, has conditions to simulate")
            system = system.under(conditions)
        if recovery.is_stated(goal):
            return _closed_loop(system, folder, progress(range(count)), seed, goal, keep, warnings)
        refuse_given({"keep": keep}, "a run without a goal")
        for path, scenario in progress(write_suite(system, folder, count, seed)):
            scenarios[str(path)] = scenario.faults
            time_unit = scenario.time_unit
            if isinstance(system, Model) and system.sensors:
                log = path.with_suffix(".csv")
                telemetry[str(log)] = _write_telemetry(measure(system, scenario, seed), log)
            elif hasattr(system, "measurements"):
                log = path.with_suffix(".csv")
                telemetry[str(log)] = _write_telemetry(system.measurements(scenario), log)
    return Simulation(str(catalog_path(system, folder)), scenarios, time_unit, warnings, telemetry)


def _closed_loop(
    system: System,
    folder: PathLike,
    numbers: Iterable[int],
    seed: int,
    goal: recovery.Conditions,
    keep: recovery.Conditions,
    warnings: list[str],
) -> Simulation:
    if not isinstance(system, Model):
        raise InputError("a closed loop needs a model in MPL or XMPL")
    loop = closed_loop.ClosedLoop(system, goal, keep)
    runs = {}
    for number in numbers:
        path = Path(folder, file_name(f"{system.name}-{number + 1}.csv"))
        runs[str(path)], log = loop.run(f"{seed} {number}")
        _write_telemetry(log, path)
    telemetry = {path: run.faults for path, run in runs.items()}
    return Simulation(None, {}, "s", warnings, telemetry, runs)


def _write_telemetry(log: Measurements, path: Path) -> list[Fault]:
    import numpy as np

    from stethos.trace.writer import write_table

    columns, faults = log
    table = {title: np.array(cells, object) for title, cells in columns.items()}
    free = [title for title in labels.COLUMNS if not find_name(title, columns)]
    if free:
        table[free[0]] = np.array(_labels(columns["time"], faults), object)
    write_table(path, iter([table]))
    return faults


def _labels(times: Sequence[Any], faults: Sequence[Fault]) -> list[str]:
    """The latest fault of each row. A cell names one, so faults that come together take turns."""
    waiting = sorted(faults, key=lambda fault: fault.time)
    latest = "none"
    cells = []
    for time in times:
        if waiting and waiting[0].time <= time:
            fault = waiting.pop(0)
            is_named = fault.component == fault.mode  # as a detector's faults are
            latest = fault.mode if is_named else f"{fault.component}={fault.mode}"
        cells.append(latest)
    return cells


def catalog_path(system: System, folder: PathLike) -> Path:
    """Where a suite's catalog goes."""
    return Path(folder, file_name(system.catalog.name + ".xml"))


def write_suite(
    system: System, folder: PathLike, count: int, seed: int
) -> Iterator[tuple[Path, Scenario]]:
    """Write seeded scenarios, giving each as it is written, and the catalog if it is not there."""
    scenarios = system.scenarios(count, seed)
    path = catalog_path(system, folder)
    catalog = system.catalog
    # The file may be the user's own, with descriptions that a `Catalog` does not keep.
    if not (path.is_file() and dxf.read_catalog(path) == catalog):
        dxf.write_catalog(catalog, path)
    for scenario in scenarios:
        path = Path(folder, file_name(scenario.name + ".scn"))
        dxf.write_scenario(scenario, path)
        yield path, scenario
