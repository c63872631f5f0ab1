"""An XTCE's alarms as a specification, with a requirement for each level of each parameter.

Plain limits are written out, so that a result shows the value and its limit. Any other alarm is
judged here at each sample, and the requirement reads that as a signal such as `MODE:critical`.
"""

import json
import math
import re
from contextlib import suppress
from functools import partial

import numpy as np

from stethos._base.options import option
from stethos.errors import InputError, Location
from stethos.runtime.program import UNREADABLE
from stethos.trace.trace import Samples
from stethos.trace.xtce.calibration import is_within, limits
from stethos.trace.xtce.elements import Element, Unsupported, chosen, number, required, whole
from stethos.trace.xtce.values import UNKNOWN, Series, Values
from stethos.trace.xtce.vocabulary import foreign_parts

LEVELS = ("watch", "warning", "distress", "critical", "severe")
_WARNINGS = ("watch", "warning")
_quoted = partial(json.dumps, ensure_ascii=False)
_IS_INSIDE = {"outside": False, "inside": True}
_IS_TIMED = {"changePerSample": False, "changePerSecond": True}
_IS_RELATIVE = {"absoluteChange": False, "percentageChange": True}
_CHANGES = ("ChangeAlarmRanges", "ChangePerSecondAlarmRanges")
_LISTS = ("EnumerationAlarmList", "StringAlarmList")


class NoAlarmError(InputError):
    """An XTCE file has nothing to judge by."""


def _alarms(kind: Element) -> list[Element]:
    """The alarms of a type's contexts, and then its default one."""
    return [*kind.findall("*/ContextAlarm"), *kind.findall("DefaultAlarm")]


def levels_of(kind: Element) -> list[str]:
    """The levels that a type's alarms can reach. An alarm that is not understood is critical."""
    words = set()
    for alarm in _alarms(kind):
        for part in alarm.iter():
            is_range = part.tag.endswith("Range")
            words.add(_range_level(part) if is_range else part.tag.removesuffix("Alarm").lower())
            words.update(_level(part, key) for key in ("alarmLevel", "defaultAlarmLevel"))
        if alarm.find("CustomAlarm") is not None or any(foreign_parts(alarm, alarm)):
            words.add("critical")
    return [level for level in LEVELS if level in words]


def _level(element: Element, attribute: str) -> str:
    """One that the schema does not have counts as critical."""
    level = element.get(attribute, "normal").strip().lower()
    return level if level in ("normal", *LEVELS) else "critical"


def _range_level(extent: Element) -> str:
    """That of its tag or its attribute. A range without a known level counts as critical."""
    level = extent.get("level", extent.tag.removesuffix("Range")).strip().lower()
    return level if level in ("normal", *LEVELS) else "critical"


def specification(values: Values) -> str:
    """The requirements are named as in `VOLTS_critical`."""
    inputs: dict[str, str] = {}
    requirements = []
    stems: set[str] = set()
    computed = values.definition.computed()
    kinds = _types(values)
    unread = {name: flaw for name, flaw in values.flaws.items() if name not in values.types}
    for name, kind in kinds.items():
        for error in filter(None, map(values.definition.foreign.get, kind.ancestry)):
            unread[name] = str(error)
    for name, flaw in sorted(unread.items()):  # its type may have alarms
        requirements.append(f"  {_quoted(name)} {_quoted(flaw)}: {UNREADABLE};")
    for name, kind in kinds.items():
        if name in unread or not _alarms(kind):
            continue
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).rstrip("_")
        stem = stem if stem[:1].isalpha() else f"tm_{stem}"
        stem += f"_{len(stems)}" if stem in stems else ""
        stems.add(stem)
        is_once_a_packet = np.diff(values.series(name, is_calibrated=False).packets).all()
        for level in levels_of(kind):
            signal, type, column = f"tm_{stem}", "float", name  # so that it is no keyword
            if not (is_once_a_packet and (formula := _plain_limits(signal, kind, level))):
                signal, type, column = f"is_{stem}_{level}", "bool", f"{name}:{level}"
                formula = f"!{signal}"
            inputs[signal] = f"  {signal}: {type} from {_quoted(column)};"
            title = _quoted(f"{name}, {level} {'limits' if column == name else 'alarm'}")
            if name in computed and name not in values.places:
                title, formula = _quoted("an algorithm computes it, which is not run"), UNREADABLE
            keyword = "warn " if level in _WARNINGS else ""
            requirements.append(f"  {keyword}{stem}_{level} {title}: {formula};")
    if not requirements:
        cause = f"it states no alarm; give a specification with {option('spec')}"
        raise NoAlarmError(cause, Location(values.definition.path))
    return "\n".join(["INPUT", *inputs.values(), "SPEC", *requirements, ""])


def _types(values: Values) -> dict[str, Element]:
    """Those of the signals, and then of the parameters that no packet has."""
    kinds = dict(values.types)
    placed = set(values.parameters.values())
    for parameter, name in values.definition.names.items():
        with suppress(Unsupported):
            kinds |= {} if parameter in placed else {name: values.definition.type_of(parameter)}
    return kinds


def _plain_limits(signal: str, kind: Element, level: str) -> str:
    """What holds while there is no alarm, if the type has static ranges alone."""
    *contexts, alarm = _alarms(kind)
    is_numeric = kind.tag in ("IntegerParameterType", "FloatParameterType")
    is_prompt = all(alarm.get(count, "1") == "1" for count in ("minViolations", "minConformance"))
    is_plain = len(alarm) == 1 and "defaultAlarmLevel" not in alarm.attrib
    if contexts or not (is_numeric and is_prompt and is_plain) or any(foreign_parts(alarm, alarm)):
        return ""
    with suppress(Unsupported):
        extent = required(alarm, f"StaticAlarmRanges/{level.title()}Range")
        is_alone = sum(_range_level(other) == level for other in alarm[0]) == 1
        if is_alone and all(math.isfinite(limit) for _, limit in limits(extent)):
            within = " && ".join(f"{signal} {sign} {limit!r}" for sign, limit in limits(extent))
            return f"!({within})" if within and _is_inside(alarm[0]) else within
    return ""


def _is_inside(ranges: Element) -> bool:
    return chosen(ranges, ranges.get("rangeForm", "outside"), _IS_INSIDE)


def _run_end(holds: Samples, count: int) -> Samples:
    """For each sample, the latest one at which this had held `count` times running, or -1."""
    places = np.arange(len(holds))
    lengths = places - np.maximum.accumulate(np.where(holds, -1, places))
    return np.maximum.accumulate(np.where(lengths >= max(1, count), places, -1))


class Alarm:
    """One level of one signal's alarms. `clock` names the signal that gives the seconds."""

    def __init__(self, values: Values, name: str, level: str, clock: str | None) -> None:
        self._values = values
        self._name = name
        self._level = level
        self._clock = clock
        self._keys, self._samples = values.series(name)

    def series(self) -> Series:
        """For each packet that has the signal, whether a sample of it raises the alarm."""
        raised = np.zeros(len(self._keys))
        alarms = _alarms(self._values.types[self._name])
        # The first context that applies wins, so it is laid over the others last.
        for alarm in reversed(alarms):
            special = self._of(alarm)
            applies = np.ones(len(raised))
            for context in alarm.iterfind("ContextMatch"):
                applies = self._part(alarm, context, self._level)
            is_settled = (applies == 1) | (special == raised)
            raised = np.select([is_settled, applies == 0], [special, raised], UNKNOWN)
        packets = Series(self._keys, raised).packets
        firsts = np.flatnonzero(np.diff(packets, prepend=-1))
        worst = np.maximum.reduceat(raised, firsts) if len(firsts) else raised
        return Series(self._keys[firsts], np.where(worst == UNKNOWN, np.nan, worst))

    def _of(self, alarm: Element) -> Samples:
        try:
            self._values.definition.vet(alarm)
            if _level(alarm, "defaultAlarmLevel") != "normal" and not list(alarm.iter(*_LISTS)):
                raise Unsupported(alarm, "has a default level, but no list of the others")
            to_raise = whole(alarm, "minViolations", 1)
            usual = 1 if self._values.definition.is_version_1_1 else to_raise
            to_clear = whole(alarm, "minConformance", usual)
        except Unsupported as error:
            return self._unknown(error)
        # A sample at a worse level counts too, or one that swings between two would raise neither.
        levels = LEVELS[LEVELS.index(self._level) :] if to_raise > 1 else [self._level]
        tests = [part for part in alarm if part.tag != "ContextMatch"]
        parts = [self._part(alarm, part, level) for part in tests for level in levels]
        is_out = np.max([np.zeros(len(self._keys)), *parts], axis=0)
        surely = _run_end(is_out == 1, to_raise) > _run_end(is_out < 1, to_clear)
        possibly = _run_end(is_out > 0, to_raise) > _run_end(is_out == 0, to_clear)
        return np.select([surely, possibly], [1, UNKNOWN], 0)

    def _unknown(self, error: Unsupported) -> Samples:
        self._values.flaws[f"{self._name}:{self._level}"] = str(error)
        return np.full(len(self._keys), UNKNOWN)

    def _part(self, alarm: Element, part: Element, level: str) -> Samples:
        try:
            self._values.definition.vet(alarm)
            if part.tag == "ContextMatch":
                return self._values.holds(part, self._keys)
            if part.tag == "AlarmConditions":
                tests = part.iterfind(f"{level.title()}Alarm")
                truths = [self._values.holds(test, self._keys) for test in tests]
                return truths[0] if truths else np.zeros(len(self._keys))
            if part.tag == "CustomAlarm":
                raise Unsupported(part)
            samples = self._changes(part) if part.tag in _CHANGES else self._samples
            is_list = part.tag in _LISTS
            raised = (
                self._listed(alarm, part, level) if is_list else self._out(part, samples, level)
            )
            return np.where(samples != samples, UNKNOWN, raised)
        except Unsupported as error:
            return self._unknown(error)

    def _out(self, ranges: Element, samples: Samples, level: str) -> Samples:
        raised = np.zeros(len(samples), np.bool_)
        for extent in ranges:
            is_alone = extent.tag == "Range"
            if _range_level(extent) == level:
                raised |= is_within(extent, samples) == _is_inside(extent if is_alone else ranges)
        if ranges.tag in _CHANGES:
            raised[self._are_opening] = False
        return raised

    def _changes(self, ranges: Element) -> Samples:
        """Each sample's change over the span of interest, or that for each second."""
        samples = self._samples
        is_timed = chosen(ranges, ranges.get("changeType", "changePerSecond"), _IS_TIMED)
        if samples.dtype == object or (is_timed and not self._clock):
            raise Unsupported(ranges, "needs numbers, and packets with a time in seconds")
        earlier = np.arange(len(samples)) - max(1, whole(ranges, "spanOfInterestInSamples", 1))
        times = self._values.latest(self._clock or "", self._keys) if is_timed else samples
        if is_timed and (span := number(ranges, "spanOfInterestInSeconds", 0)):
            earlier = np.searchsorted(times, times - span, "right") - 1
        self._are_opening = earlier < 0
        if self._are_opening.all():
            raise Unsupported(ranges, "spans more samples than there are")
        earlier = np.maximum(earlier, 0)
        with np.errstate(all="ignore"):
            changes = samples - samples[earlier]
            if chosen(ranges, ranges.get("changeBasis", "absoluteChange"), _IS_RELATIVE):
                changes = np.where(changes == 0, 0, 100 * changes / np.abs(samples[earlier]))
            changes = changes / (times - times[earlier]) if is_timed else changes
        return np.where(self._are_opening, 0, changes)

    def _listed(self, alarm: Element, listing: Element, level: str) -> Samples:
        """Labels and patterns each have a level, and all other values the default one."""
        members = self._values.types[self._name].findall("EnumerationList/Enumeration")
        labels = {
            member.get(key): member.get("label") for key in ("value", "label") for member in members
        }
        levels: dict[str, set[str]] = {str(text): set() for text in set(self._samples.tolist())}
        for item in listing:
            pattern = item.get("matchPattern")
            if pattern is None:
                label = item.get("enumerationLabel", item.get("enumerationValue"))
                pattern = re.escape(chosen(item, label, labels) or "")
            try:
                matches = re.compile(pattern).fullmatch
            except re.error:
                raise Unsupported(item, "has a pattern that cannot be read") from None
            for text, reached in levels.items():
                if matches(text) or matches(text.rstrip("\0 ")):  # a field of fixed size is padded
                    reached.add(_level(item, "alarmLevel"))
        default = {_level(alarm, "defaultAlarmLevel")}
        raising = {text for text, reached in levels.items() if level in (reached or default)}
        return np.fromiter(map(raising.__contains__, self._samples), np.bool_, len(self._samples))
