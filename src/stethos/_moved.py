"""Released import paths of modules that live elsewhere. Each gives the module itself."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


def _gathered(old_package: str, new_package: str, modules: str) -> dict[str, str]:
    return {f"{old_package}{name}": f"{new_package}.{name}" for name in modules.split()}


# A package's entry also covers the modules in it. The longest match counts.
MOVED = {
    **_gathered("", "_base", "budget files threads xml"),
    **_gathered("cli.", "cli.commands", "bench blame check compile degrade diagnose infer"),
    **_gathered("cli.", "cli.commands", "learn monitor recover score signals simulate verify"),
    "cli.fleet": "cli.results",
    "cli.scenarios": "cli.options",
    "cli.scores": "cli.options",
    "degradation": "evaluation.degradation",
    "diagnosis.circuits": "circuit.diagnosers",
    "diagnosis.families": "plant.diagnosers",
    "diagnosis.livingstone": "model.tracking",
    "diagnosis.livingstone.telemetry": "diagnosis.telemetry",
    "diagnosis.residual.diagnoser": "plant.diagnosers.residual",
    **_gathered("diagnosis.residual.", "plant", "causes history"),
    **_gathered("diagnosis.residual.", "plant.estimation", "course expectation fit"),
    **_gathered("diagnosis.residual.", "plant.estimation", "scan search stuck"),
    **_gathered("evaluation.", "evaluation.harness", "algorithm in_process process runtime"),
    **_gathered("evaluation.", "evaluation.harness", "served supervisor trial worker"),
    **_gathered("model.", "model.formats", "lisp mpl mpl_formula mpl_harness xmpl"),
    "monitor.ready": "flight.ready",
    "monitor.sampler": "monitor.step_inputs",
    "report.wording": "monitor.wording",
    "trace.align": "trace.sampler",
    "trace.live_table": "trace.live.pipe",
}


class MovedFinder:
    """An import hook that finds and loads the old names in `MOVED`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """A spec for an old name, whose state is the new name."""
        if not name.startswith("stethos."):
            return None
        old = name.removeprefix("stethos.")
        matches = [moved for moved in MOVED if f"{old}.".startswith(f"{moved}.")]
        if not matches:
            return None
        moved = max(matches, key=len)
        new = f"stethos.{MOVED[moved]}{old.removeprefix(moved)}"
        return ModuleSpec(name, self, loader_state=new)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python to make the stand-in."""

    def exec_module(self, module: ModuleType) -> None:
        """Put the real module in the stand-in's place."""
        assert module.__spec__
        new = module.__spec__.loader_state
        sys.modules[module.__name__] = import_module(new)
        # Importing one of these later would rebind it in its package, over a function of its name.
        for name, loaded in list(sys.modules.items()):
            if name.startswith(f"{new}."):
                sys.modules.setdefault(module.__name__ + name.removeprefix(new), loaded)


def install() -> None:
    """Come before Python's own finders, which would load a moved package's modules twice."""
    sys.meta_path.insert(0, MovedFinder())
