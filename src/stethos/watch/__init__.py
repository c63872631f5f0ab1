"""Health management that can be left running.

`watchers` turn each file's verdicts and diagnoses into stretches of trouble and calm. The `board`
makes incidents of those, and writes them to the `journal`. The page, the metrics and the receivers
tell only what the journal holds, so nothing that was shown can be lost.
"""

from stethos._base.options import call_package_as
from stethos.watch.history import History
from stethos.watch.journal import Entry, IncidentEvent
from stethos.watch.run import Watch, watch

__all__ = ["Entry", "History", "IncidentEvent", "Watch", "watch"]

call_package_as(__name__, "stethos.watch:watch")
