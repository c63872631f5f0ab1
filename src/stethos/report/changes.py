"""A live run for a person to read: a line whenever something changes."""

import time

from stethos.monitor import Verdict, wording
from stethos.monitor.live import HealthChange, Live, Silence
from stethos.runtime.program import WARN_SUFFIX
from stethos.trace.time.calendar import utc_text


class StateChanges:
    """Turns verdicts into lines. A requirement is silent until it first breaks."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._requirements = {
            requirement.name: requirement for requirement in live.stream.program.requirements
        }
        self._broken: set[str] = set()
        self._decided: set[str] = set()
        self._states: dict[str, str] = {}
        self._nodes: set[str] = set()

    def line(self, news: Verdict | HealthChange | Silence) -> str | None:
        """The line for this news, if it changes a state."""
        if isinstance(news, Silence):
            return (
                f"{self._time(news.step)}  the source is {'silent' if news.is_silent else 'back'}"
            )
        if isinstance(news, HealthChange):
            return self._health(news)
        name = news.name.removesuffix(WARN_SUFFIX)
        if news.value is None:
            return self._unknown(name, news.first) if name == news.name else None
        self._decided.add(name)
        if news.value:
            self._broken.discard(news.name)
        else:
            self._broken.add(news.name)
        worst = next((twin for twin in (name, name + WARN_SUFFIX) if twin in self._broken), None)
        state = self._requirements[worst].level if worst else "ok"
        if state == self._states.get(name, "ok"):
            return None
        self._states[name] = state
        readings = self._live.readings(worst or news.name, news.first)
        values = [f"{reading.quantity} = {wording.worst(reading)}" for reading in readings]
        detail = ", ".join(values) or self._requirements[name].title
        return f"{self._time(news.first)}  {state:4}  {name}" + (f": {detail}" if detail else "")

    def _unknown(self, name: str, step: int) -> str | None:
        """The first steps and those that the end leaves open are no news."""
        if name not in self._decided or self._states.get(name) == "?" or self._live.has_ended:
            return None
        self._states[name] = "?"
        return f"{self._time(step)}  ?     {name}: it is unknown"

    def _health(self, change: HealthChange) -> str | None:
        is_first = change.node not in self._nodes
        self._nodes.add(change.node)
        state, probability, _ = change.health
        if is_first and state == "ok":
            return None
        likely = f" ({probability:.0%} likely)" if probability else ""
        return f"{self._time(change.step)}  {change.node} is {state or 'unknown'}{likely}"

    def _time(self, step: int) -> str:
        live = self._live
        date = utc_text(live.utc(step) if live.stream.steps else time.time())
        if not live.stream.program.period:
            return f"{date}  step {step}"
        return f"{date}  {live.seconds(step):7.1f} s"
