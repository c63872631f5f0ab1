"""A simulated suite as files."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stethos import dxf
from stethos._base.files import PathLike
from stethos._base.names import find_name
from stethos._base.notices import collected
from stethos.errors import InputError
from stethos.evaluation.campaign import file_name
from stethos.evaluation.outcome import open_system
from stethos.model import Model
from stethos.plant import Conditions, Plant
from stethos.system import Fault, Scenario, System, labels
from stethos.system.scenario import NOTHING


class Simulation(NamedTuple):
    """The files of a simulated suite."""

    catalog: str
    scenarios: dict[str, Sequence[Fault]]  # each file's injected faults
    time_unit: str | None
    warnings: list[str]
    telemetry: Mapping[str, Sequence[Fault]] = NOTHING  # a model's logs, with times in seconds

    @property
    def exit_status(self) -> int:
        """Always 0, since simulating finds no fault."""
        return 0

    def to_json(self) -> dict[str, Any]:
        """What `stethos simulate --json` prints."""
        return {
            "catalog": self.catalog,
            "scenarios": _listed(self.scenarios),
            "time_unit": self.time_unit,
            "telemetry": _listed(self.telemetry),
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
) -> Simulation:
    """Write seeded scenarios with injected faults, and the system's catalog.

    A model that describes its sensors also gets each scenario's telemetry, as a table.

    Args:
        system: A system, its file, or a built-in name such as "adapt-lite".
        folder: Where the files go.
        count: How many scenarios.
        seed: The same seed gives the same files.
        progress: Wraps the loop over the scenarios.
        conditions: What makes a plant's runs harder.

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
        for path, scenario in progress(write_suite(system, folder, count, seed)):
            scenarios[str(path)] = scenario.faults
            time_unit = scenario.time_unit
            if isinstance(system, Model) and system.sensors:
                log = path.with_suffix(".csv")
                telemetry[str(log)] = _write_telemetry(system, scenario, seed, log)
    return Simulation(str(catalog_path(system, folder)), scenarios, time_unit, warnings, telemetry)


def _write_telemetry(model: Model, scenario: Scenario, seed: int, path: Path) -> list[Fault]:
    import numpy as np

    from stethos.model.measurements import measure
    from stethos.trace.writer import write_table

    columns, faults = measure(model, scenario, seed)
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
            latest = f"{fault.component}={fault.mode}"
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
