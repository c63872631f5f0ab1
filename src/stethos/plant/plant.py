"""`Plant`, which joins a power system to its reader, simulator and default diagnoser."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stethos._base.files import PathLike, read_text
from stethos._base.threads import one_thread
from stethos.errors import InputError, suggest
from stethos.plant.description import Conditions, Description
from stethos.plant.network import WiredPlant
from stethos.plant.parse import parse_plant
from stethos.plant.simulate import Specimen, draw_faults
from stethos.system import Diagnoser, Fault, Scenario

if TYPE_CHECKING:
    from stethos.trace import ReadOptions

_SYSTEMS = Path(__file__).with_name("systems")


class Plant(WiredPlant):
    """A power system, which can be simulated and diagnosed.

    >>> plant = Plant.from_text('''
    ...     battery B voltage=12 resistance=0.1
    ...     resistor R resistance=6
    ...     B -> R
    ...     current I at=R noise=0.01''')
    >>> plant.catalog.fault_modes["I"]
    ('Stuck', 'Offset', 'Drift', 'IntermittentOffset')
    """

    def __init__(self, description: Description, conditions: Conditions | None = None) -> None:
        super().__init__(description)
        self.conditions = conditions or Conditions()
        self._simulated = self.conditions.applied_to(description)

    def under(self, conditions: Conditions) -> "Plant":
        """The same plant, whose runs are simulated under harder conditions."""
        return type(self)(self.description, conditions)

    @classmethod
    def from_file(cls, path: PathLike) -> "Plant":
        """A plant from a .plant file."""
        return cls(parse_plant(read_text(path, 1 << 20), str(path), Path(path).stem))

    @classmethod
    def from_text(cls, text: str) -> "Plant":
        """A plant from the text of a .plant file."""
        return cls(parse_plant(text, "the text", "plant"))

    def scenarios(self, count: int, seed: int) -> Iterator[Scenario]:
        """Simulated runs, with faults drawn from its mix."""
        for number in range(count):
            run = Specimen(self._simulated, self.network, np.random.default_rng([seed, number]))
            with one_thread():
                faults = draw_faults(run, self.conditions)
                observations = run.observations(faults)
            yield Scenario(
                f"{self.description.name}.{seed}.{number:03}", observations, (*faults,), "ms"
            )

    def simulate(self, faults: Sequence[Fault] = (), seed: int = 0) -> Scenario:
        """A run with these faults. Their times are in milliseconds."""
        modes = self.catalog.fault_modes
        injected = list(faults)
        for _, name, mode, _ in faults:
            if mode not in modes.get(name, ()):
                hint = suggest(mode, modes[name]) if name in modes else suggest(name, modes)
                raise InputError(f"there is no fault {name} = {mode}{hint}")
        run = Specimen(self._simulated, self.network, np.random.default_rng(seed))
        try:
            with one_thread():
                observations = run.observations(injected)
        except KeyError as error:
            raise InputError(f"a fault lacks the parameter {error}") from error
        return Scenario(f"{self.description.name}.{seed}", observations, (*injected,), "ms")

    def read_scenario(self, path: PathLike, reading: "ReadOptions | None" = None) -> Scenario:
        """A DXF scenario (.scn), or any log with a clock."""
        from stethos.plant.recorded import read_run

        return read_run(path, self.catalog, reading)

    def diagnoser(self, budget: float | None = None) -> Diagnoser:
        """A fresh diagnoser that fits each fault to the residuals."""
        from stethos.plant.residual import ResidualDiagnoser

        return ResidualDiagnoser(self, budget)


def adapt_lite() -> Plant:
    """ADAPT-Lite, the part of NASA Ames's power testbed that has one battery."""
    return Plant.from_file(_SYSTEMS / "adapt-lite.plant")


def adapt() -> Plant:
    """ADAPT, NASA Ames's power testbed."""
    return Plant.from_file(_SYSTEMS / "adapt.plant")
