"""The calibrated values of parameters whose places are known, and conditions on them."""

from collections import defaultdict
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from stethos.trace.coverage import Loss
from stethos.trace.trace import Samples
from stethos.trace.xtce import calibration
from stethos.trace.xtce.definition import MAX_DEPTH, Definition
from stethos.trace.xtce.elements import Element, Unsupported, chosen, is_set, number, required
from stethos.trace.xtce.encodings import Bits, raw_values
from stethos.trace.xtce.frames import Frames

# A condition is 1 where it holds and 0 where it does not, so that "and" is min and "or" is max.
UNKNOWN = 0.5
ORDER_BITS = 24
"""A sample's key is its packet's number, and in these low bits its order within the packet."""
_CALIBRATORS = ("DefaultCalibrator", "ContextCalibratorList")


class Place(NamedTuple):
    """The bits at which a signal lies in some packets, if they are known."""

    packets: Samples
    order: int
    position: int | None = None
    size: int = 0


class Series(NamedTuple):
    """A signal's samples, in the order of their keys. NaN is unknown, in text too."""

    keys: Samples
    values: Samples

    @property
    def packets(self) -> Samples:
        return self.keys >> ORDER_BITS


class Values:
    """Decodes a signal when it is first asked for."""

    def __init__(self, definition: Definition, frames: Frames) -> None:
        self.definition = definition
        self.frames = frames
        self.places: dict[str, list[Place]] = defaultdict(list)
        self.types: dict[str, Element] = {}
        self.parameters: dict[str, Element] = {}
        self.time_tags: dict[str, set[Element]] = defaultdict(set)
        self.flaws: dict[str, str] = {}
        """Why a signal that has been decoded has unknown samples."""
        self.is_kept = np.ones(len(frames.starts), np.bool_)
        self._is_finished = False  # from then on, packets that are not kept have no samples
        self._series: dict[tuple[str, bool], tuple[int, Series]] = {}
        self._open: list[tuple[str, bool]] = []

    def bits(self, place: Place) -> Bits:
        starts = self.frames.starts[place.packets]
        return Bits(self.frames.data, starts, place.position or 0, place.size)

    def series(self, name: str, is_calibrated: bool = True) -> Series:
        """A signal's samples, as far as they have been placed."""
        key = name, is_calibrated
        places = self.places.get(name, [])
        if key in self._series and self._series[key][0] == len(places):
            return self._series[key][1]
        if key in self._open or len(self._open) > MAX_DEPTH:
            raise Unsupported(self.parameters[name], "depends on itself")
        self._open.append(key)
        with np.errstate(all="ignore"):
            series = self._calibrated(name) if is_calibrated and places else self._raw(name, places)
        self._open.pop()
        self._series[key] = len(places), series
        return series

    def losses(self, name: str, series: Series) -> list[Loss]:
        """The unknown samples of a signal, if the definition is their cause."""
        count = int((series.values != series.values).sum()) if name in self.flaws else 0
        return [Loss(self.flaws[name], "", count, name)] if count else []

    def at_packet_time(self, name: str, series: Series, clock: str | None) -> Series:
        """A sample is judged at its packet's time, so one that has another time is unknown."""
        for tag in self.time_tags[name]:
            try:
                self.definition.vet(tag)
                if self.definition.referred(tag)[1] != clock or number(tag, "offset", 0):
                    raise Unsupported(tag, "gives a sample another time than its packet's")
            except Unsupported as error:
                self.flaws[name] = str(error)
                return Series(series.keys, np.full(len(series.keys), np.nan))
        return series

    def _raw(self, name: str, places: list[Place]) -> Series:
        keys = [np.empty(0, np.int64)]
        parts = [np.empty(0)]
        for place in places:
            keys.append(place.packets << ORDER_BITS | place.order)
            parts.append(np.full(len(place.packets), np.nan))
            try:
                if place.position is not None:
                    parts[-1] = raw_values(self.types[name].encoding, self.bits(place))
            except Unsupported as error:
                self.flaws[name] = str(error)
        all_keys = np.concatenate(keys)
        kept = np.argsort(all_keys, kind="stable")
        kept = kept[self.is_kept[all_keys[kept] >> ORDER_BITS]] if self._is_finished else kept
        return Series(all_keys[kept], np.concatenate(parts)[kept])

    def _calibrated(self, name: str) -> Series:
        keys, raw = self.series(name, is_calibrated=False)
        if name not in self.types or self.types[name].encoding is None:
            return Series(keys, raw)
        try:
            self.definition.vet(self.parameters[name])
            values = self._converted(self.types[name], keys, raw)
            is_valid = self._is_valid(name, keys, raw, values)
        except Unsupported as error:
            self.flaws.setdefault(name, str(error))
            return Series(keys, np.full(len(keys), np.nan))
        if not (is_valid | (raw != raw)).all():
            cause = "they are not valid, or lie outside the type's enumeration or calibration"
            self.flaws.setdefault(name, cause)
        return Series(keys, np.where(is_valid, values, np.nan))

    def _converted(self, kind: Element, keys: Samples, raw: Samples) -> Samples:
        calibrators = list(kind.encoding.iterchildren(*_CALIBRATORS))
        self.definition.vet(*kind.ancestry, *calibrators)
        if calibrators and not kind.tag.startswith(("Integer", "Float", "Absolute", "Relative")):
            raise Unsupported(calibrators[0], "calibrates what is no number")
        if kind.tag in ("StringParameterType", "BinaryParameterType"):
            return raw
        if kind.tag == "BooleanParameterType" and raw.dtype == object:
            return np.select([raw == text for text in _truth_words(kind)], [0.0, 1.0], np.nan)
        if raw.dtype == object:
            raise Unsupported(kind, "is encoded as text or binary data")
        if kind.tag == "EnumeratedParameterType":
            return calibration.labels(kind, raw)
        if kind.tag == "BooleanParameterType":
            return np.sign(np.abs(raw))
        calibrate = partial(
            calibration.calibrate, raw=raw, operand=partial(self.numbers, keys=keys)
        )
        default = kind.encoding.find("DefaultCalibrator")
        values = raw if default is None else calibrate(default)
        for context in reversed(kind.encoding.findall("ContextCalibratorList/*")):
            applies = self.holds(required(context, "ContextMatch"), keys)
            special = calibrate(required(context, "Calibrator"))
            values = np.select([applies == 1, applies == 0], [special, values], np.nan)
        if (time := kind.find("Encoding")) is not None:
            values = values * number(time, "scale", 1) + number(time, "offset", 0)
        if (origin := kind.find("ReferenceTime/OffsetFrom")) is not None:
            base = self.definition.type_of(self.definition.referred(origin)[0])
            if kind.tag.startswith("Relative") or not (is_in_seconds(kind) and is_in_seconds(base)):
                raise Unsupported(origin, "does not join absolute times in seconds")
            values = values + self.numbers(origin, keys)
        return values

    def _is_valid(self, name: str, keys: Samples, raw: Samples, values: Samples) -> Samples:
        kind = self.types[name]
        is_valid: Samples = values == values
        if (extent := kind.find("ValidRange")) is not None:
            flag = "validRangeAppliesToCalibrated"
            is_calibrated = is_set(extent, flag, is_set(kind, flag, True))
            is_calibrated = is_set(extent, "rangeAppliesToCalibrated", is_calibrated)  # in drafts
            is_valid &= calibration.is_within(extent, values if is_calibrated else raw)
        if (extent := kind.find("SizeRangeInCharacters")) is not None:
            lengths = [len(str(text).rstrip("\0")) for text in values]
            is_valid &= calibration.is_within(extent, np.array(lengths))
        for condition in self.parameters[name].iterfind("ParameterProperties/ValidityCondition"):
            is_valid &= self.holds(condition, keys) == 1
        return is_valid

    def latest(self, name: str, keys: Samples, is_calibrated: bool = True) -> Samples:
        """A signal's value for these samples: that of their packet, or else the one before it.

        Until the layout is whole, an earlier packet may not have been placed, and is not used.
        """
        series = self.series(name, is_calibrated)
        packets = keys >> ORDER_BITS
        if np.array_equal(series.packets, packets) and np.diff(packets).all():
            return series.values  # each packet has one sample, as most have
        values = np.concatenate([[np.nan], series.values])
        sources = np.concatenate([[-1], series.packets, [-1]])
        at = np.searchsorted(series.keys, keys, "right")
        at += (sources[at] != packets) & (sources[at + 1] == packets)
        return values[at if self._is_finished else np.where(sources[at] == packets, at, 0)]

    def _operand(self, reference: Element, keys: Samples, may_calibrate: bool = True) -> Samples:
        parameter, name = self.definition.referred(reference)
        is_calibrated = may_calibrate and is_set(reference, "useCalibratedValue", True)
        if parameter.find("ParameterProperties[@dataSource='constant']") is not None:
            return np.repeat(self._constant(parameter, is_calibrated), len(keys))
        return self.latest(name, keys, is_calibrated)

    def _constant(self, parameter: Element, is_calibrated: bool) -> Samples:
        """Its initial value, or else its type's."""
        kind = self.definition.type_of(parameter)
        self.definition.vet(parameter, *kind.ancestry)
        holder = parameter if parameter.get("initialValue") else kind
        for member in kind.findall("EnumerationList/Enumeration"):
            if member.get("label") == holder.get("initialValue"):
                raw = np.array([number(member, "value")])
                return calibration.labels(kind, raw) if is_calibrated else raw
        if not is_calibrated and any(
            part.xpath(".//Calibrator | .//DefaultCalibrator") for part in kind.parts
        ):
            raise Unsupported(parameter, "is a constant whose raw value is not stated")
        return np.array(number(holder, "initialValue"))

    def numbers(self, reference: Element, keys: Samples) -> Samples:
        """The values that a reference stands for. An enumeration gives its numbers."""
        values = self._operand(reference, keys)
        if values.dtype == object:
            values = self._operand(reference, keys, may_calibrate=False)
        if values.dtype == object:
            raise Unsupported(reference, "refers to what is no number")
        return values

    def integers(self, holder: Element, keys: Samples) -> Samples:
        """A size, count or location for each of these samples, with NaN where it is unknown."""
        source = required(holder, "*")
        if source.tag == "FixedValue":
            return np.full(len(keys), number(source))
        if source.tag == "Fixed":
            return self.integers(source, keys)
        if source.tag == "DynamicValue":
            values = self.numbers(required(source, "ParameterInstanceRef"), keys)
            for line in source.iterfind("LinearAdjustment"):
                values = values * number(line, "slope", 1) + number(line, "intercept", 0)
            return values
        values = np.full(len(keys), np.nan)
        for lookup in reversed(source):
            applies = self.holds(lookup, keys)
            values = np.select(
                [applies == 1, applies == 0], [number(lookup, "value"), values], np.nan
            )
        return values

    def holds(self, test: Element, keys: Samples) -> Samples:
        """Where a condition holds, for these samples. An element with several needs them all."""
        if test.tag == "Comparison":
            return self._compared(test, test.get("comparisonOperator", "=="), test, keys)
        if test.tag == "Condition":
            left, sign = required(test, "ParameterInstanceRef"), test.findtext("ComparisonOperator")
            if test[-1].tag == "Value":
                return self._compared(left, sign, test[-1], keys)
            return _related(test, sign, self.numbers(left, keys), self.numbers(test[-1], keys))
        parts = [self.holds(part, keys) for part in test]
        if test.tag == "ORedConditions":
            return reduce(np.maximum, parts, np.zeros(len(keys)))
        return reduce(np.minimum, parts, np.ones(len(keys)))

    def _compared(self, reference: Element, sign: str, literal: Element, keys: Samples) -> Samples:
        attribute = "value" if literal is reference else ""
        text = (literal.get("value") or literal.text or "").strip()
        parameter, name = self.definition.referred(reference)
        kind = self.types.get(name) or self.definition.type_of(parameter)
        names = [member.get("label") for member in kind.findall("EnumerationList/Enumeration")]
        is_text = text in names or kind.tag == "StringParameterType"
        if is_text and sign in ("==", "!="):
            values = self._operand(reference, keys)
            if values.dtype == object:
                return _related(reference, sign, values, text)
        words = [word.lower() for word in (*_truth_words(kind), "false", "true")]
        is_truth = kind.tag == "BooleanParameterType" and text.lower() in words
        value = words.index(text.lower()) % 2 if is_truth else number(literal, attribute)
        return _related(reference, sign, self.numbers(reference, keys), value)


def is_in_seconds(kind: Element) -> bool:
    """Whether a type is a time that counts seconds."""
    units = [encoding.get("units", "seconds") for encoding in kind.findall("Encoding")]
    return kind.tag.endswith("TimeParameterType") and units in ([], ["s"], ["seconds"])


def _truth_words(kind: Element) -> tuple[str, str]:
    return kind.get("zeroStringValue", "False"), kind.get("oneStringValue", "True")


def _related(test: Element, sign: str, left: Samples, right: Samples | float | str) -> Samples:
    relation = chosen(test, sign, calibration.RELATIONS)
    return np.where((left != left) | (right != right), UNKNOWN, relation(left, right))
