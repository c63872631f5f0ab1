"""An XTCE file's static alarm ranges as a specification."""

import json
import math
import re
from typing import Any, NamedTuple

from stethos._base.files import PathLike
from stethos._base.options import option
from stethos._base.xml import read_xml
from stethos.errors import InputError, Location

MAX_BYTES = 1 << 27
_LEVELS = {"Watch": "warn ", "Warning": "warn ", "Distress": "", "Critical": "", "Severe": ""}
_ALARM_TAGS = ("DefaultAlarm", "ContextAlarmList")
_LIMITS = {"minInclusive": ">=", "minExclusive": ">", "maxInclusive": "<=", "maxExclusive": "<"}


class Alarms(NamedTuple):
    """A specification's text, and what the file asks for that it does not check."""

    text: str
    warnings: list[str]


def read_alarms(xtce: PathLike) -> Alarms:
    """One requirement for each range of each parameter, named as in `VOLTS_critical`."""
    root = read_xml(xtce, MAX_BYTES)
    types = {each.get("name"): each for each in root.iterfind(".//{*}ParameterTypeSet/*")}
    inputs: dict[str, str] = {}
    requirements: list[str] = []
    warnings = []
    for parameter in root.iterfind(".//{*}ParameterSet/{*}Parameter"):
        name = parameter.get("name", "")
        kind = types.get(parameter.get("parameterTypeRef", "").rpartition("/")[2])
        if kind is None:
            continue
        warnings += [f"{name}: {text}" for text in _unchecked(kind)]
        if _inherits_alarms(kind, types):
            warnings.append(f"{name}: the alarms that it inherits by baseType are not checked")
        signal = "tm_" + re.sub(r"[^A-Za-z0-9]", "_", name)  # so that it is no keyword
        signal += f"_{len(inputs)}" if signal in inputs else ""
        stem = signal.removeprefix("tm_") if name[:1].isalpha() else signal
        own = []
        for level, keyword in _LEVELS.items():
            limits = kind.find(f"{{*}}DefaultAlarm/{{*}}StaticAlarmRanges/{{*}}{level}Range")
            if limits is not None and (formula := _formula(signal, limits, xtce)):
                label = f"{stem}_{level.lower()}"
                title = _quoted(f"{name}, {level.lower()} limits")
                own.append(f"  {keyword}{label} {title}: {formula};")
        if own:
            inputs[signal] = f"  {signal}: float from {_quoted(name)};"
            requirements += own
    if not requirements:
        cause = f"it states no static alarm range; give a specification with {option('spec')}"
        raise InputError(cause, Location(str(xtce)))
    return Alarms("\n".join(["INPUT", *inputs.values(), "SPEC", *requirements, ""]), warnings)


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _formula(signal: str, limits: Any, xtce: PathLike) -> str:
    """What holds while there is no alarm. By default, a value outside the range raises one."""
    tests = []
    for attribute, relation in _LIMITS.items():
        if (text := limits.get(attribute)) is None:
            continue
        try:
            limit = float(text)
        except ValueError:
            limit = math.nan
        if math.isnan(limit):
            place = Location(str(xtce), limits.sourceline)
            raise InputError(f"{attribute} is {text!r}, which is no number", place)
        if math.isfinite(limit):
            tests.append(f"{signal} {relation} {limit!r}")
    within = " && ".join(tests)
    return f"!({within})" if within and limits.getparent().get("rangeForm") == "inside" else within


def _inherits_alarms(kind: Any, types: dict[str, Any]) -> bool:
    """Whether a type without a default alarm of its own derives from one with any alarm."""
    if kind.find("{*}DefaultAlarm") is not None:
        return False
    for _ in types:  # no chain is longer, unless it is a cycle
        kind = types.get(kind.get("baseType", "").rpartition("/")[2])
        if kind is None:
            return False
        if any(kind.find(f"{{*}}{tag}") is not None for tag in _ALARM_TAGS):
            return True
    return False


def _unchecked(kind: Any) -> list[str]:
    texts = []
    if kind.find("{*}ContextAlarmList") is not None:
        texts.append("its context alarms are not checked, so the default ranges always apply")
    for alarm in kind.iterfind("{*}DefaultAlarm"):
        if alarm.get("minViolations", "1") != "1":
            texts.append("minViolations is not applied, so the first sample out of range counts")
        parts = (part.tag.rpartition("}")[2] for part in alarm)
        others = (tag for tag in parts if tag not in ("StaticAlarmRanges", "AncillaryDataSet"))
        texts += [f"its {tag} is not checked" for tag in others]
    return texts
