"""Stethos: health management for drones, spacecraft, robots, power systems and medical devices."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stethos import _moved
from stethos.errors import BudgetError, InputError, NoEvidenceError, StethosError

if TYPE_CHECKING:
    from stethos._base.outputs import overwriting as overwriting
    from stethos.bayes import BayesNet as BayesNet
    from stethos.bayes.inference import Inference as Inference
    from stethos.bayes.inference import infer as infer
    from stethos.blame import Contracts as Contracts
    from stethos.circuit import Netlist as Netlist
    from stethos.diagnosis import Findings as Findings
    from stethos.diagnosis import Recovery as Recovery
    from stethos.diagnosis import diagnose as diagnose
    from stethos.diagnosis import recover as recover
    from stethos.evaluation.degradation.experiment import Degradation as Degradation
    from stethos.evaluation.degradation.experiment import degrade as degrade
    from stethos.evaluation.harness.served import serve as serve
    from stethos.evaluation.simulate import Simulation as Simulation
    from stethos.evaluation.simulate import simulate as simulate
    from stethos.flight.ready import check as check
    from stethos.learning import Learned as Learned
    from stethos.learning import learn as learn
    from stethos.model import Model as Model
    from stethos.model import ModelBuilder as ModelBuilder
    from stethos.monitor import Monitor as Monitor
    from stethos.monitor.battery import BatteryModel as BatteryModel
    from stethos.monitor.fleet import Fleet as Fleet
    from stethos.monitor.fleet import run_fleet as run_fleet
    from stethos.plant import Plant as Plant
    from stethos.rules import RuleBase as RuleBase
    from stethos.system import check_diagnoser as check_diagnoser
    from stethos.system.registry import load_system as load_system
    from stethos.targets.compilation import Compilation as Compilation
    from stethos.targets.compilation import compile_model as compile_model
    from stethos.targets.compilation import compile_spec as compile_spec
    from stethos.trace import ReadOptions as ReadOptions
    from stethos.trace import Trace as Trace
    from stethos.trace.events import EventLog as EventLog
    from stethos.trace.summary import Inventory as Inventory
    from stethos.trace.summary import signals as signals
    from stethos.verify import Verification as Verification
    from stethos.verify import Verifier as Verifier
    from stethos.verify.requirements import SpecVerification as SpecVerification
    from stethos.verify.requirements import verify_spec as verify_spec

__version__ = "0.1.0"

_moved.install()

# Each is imported when it is first used, so that a command loads only what it needs.
_PACKAGES = {
    "Contracts": "blame",
    "EventLog": "trace.events",
    "Model": "model",
    "ModelBuilder": "model",
    "BatteryModel": "monitor.battery",
    "BayesNet": "bayes",
    "Monitor": "monitor",
    "Netlist": "circuit",
    "Plant": "plant",
    "ReadOptions": "trace",
    "RuleBase": "rules",
    "Trace": "trace",
    "Verifier": "verify",
    "serve": "evaluation.harness.served",
    "check": "flight.ready",
    "Findings": "diagnosis",
    "Recovery": "diagnosis",
    "diagnose": "diagnosis",
    "recover": "diagnosis",
    "Degradation": "evaluation.degradation.experiment",
    "degrade": "evaluation.degradation.experiment",
    "Learned": "learning",
    "learn": "learning",
    "check_diagnoser": "system",
    "load_system": "system.registry",
    "Verification": "verify",
    "SpecVerification": "verify.requirements",
    "verify_spec": "verify.requirements",
    "Inference": "bayes.inference",
    "infer": "bayes.inference",
    "Compilation": "targets.compilation",
    "compile_model": "targets.compilation",
    "compile_spec": "targets.compilation",
    "Simulation": "evaluation.simulate",
    "simulate": "evaluation.simulate",
    "Inventory": "trace.summary",
    "signals": "trace.summary",
    "Fleet": "monitor.fleet",
    "run_fleet": "monitor.fleet",
    "overwriting": "_base.outputs",
}

__all__ = ["BudgetError", "InputError", "NoEvidenceError", "StethosError"]
__all__ += _PACKAGES


def __getattr__(name: str) -> Any:
    if name not in _PACKAGES:
        raise AttributeError(f"module 'stethos' has no attribute {name!r}")
    return getattr(import_module(f"stethos.{_PACKAGES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
