"""Which components broke their contracts, and which of those caused a system failure.

After Wang, Ayoub, Kim, Gössler, Sokolsky and Lee, "A Causality Analysis Framework for
Component-based Real-time Systems" (RV 2013). docs/reference/contracts.md gives the semantics.

>>> contracts = Contracts.from_text('''
...     input Client.request
...     component Store { Client.request -> reply within [15, 20] }
...     property latency: at Client.request: exists Store.reply in [0, 45]
... ''')
>>> blame(contracts, [(0, "Client", "request"), (70, "Store", "reply")]).culprits
[('Store',)]
"""

from stethos._base.options import call_package_as
from stethos.blame.analysis import blame
from stethos.blame.contracts import Contracts
from stethos.blame.design import DesignCheck, check_design
from stethos.blame.guards import Guard
from stethos.blame.result import Blame, Breach, Excess, PropertyViolation, Repair, Run, SpanBreach
from stethos.blame.terms import (
    AllOf,
    AnyOf,
    Exists,
    Forall,
    Negation,
    Property,
    Rule,
    Until,
    Window,
)

__all__ = [
    "AllOf",
    "AnyOf",
    "Blame",
    "Breach",
    "Contracts",
    "DesignCheck",
    "Excess",
    "Exists",
    "Forall",
    "Guard",
    "Negation",
    "Property",
    "PropertyViolation",
    "Repair",
    "Rule",
    "Run",
    "SpanBreach",
    "Until",
    "Window",
    "blame",
    "check_design",
]

call_package_as(__name__, "stethos.blame:blame")
