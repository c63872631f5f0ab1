"""Plant files (.plant), which have a statement on each line."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise, product

from stethos.errors import InputError, Location, suggest
from stethos.plant.description import (
    MAX_SAMPLES,
    MOST_LOAD_VARIATION,
    POSITION,
    SENSOR_PARAMETERS,
    CommandSpan,
    Control,
    Description,
    FaultKind,
    PlantComponent,
    Sensor,
)
from stethos.plant.library import Parameter, component_types

FORMAT = 1
MAX_PARTS = 1000

_KEYWORDS = ("system", "defaults", "at", "faults", "runs")
_SYSTEM = {"duration": Parameter(240, positive=True), "healthy": Parameter(25, positive=True)}
_SYSTEM["format"] = Parameter(FORMAT)
_FLAGS = {"true": True, "false": False, "toggle": None}

Settings = dict[str, str]


def parse_plant(text: str, file: str, name: str) -> Description:
    """The description in a .plant text. It has this `name` unless it states its own."""
    return _PlantParser(file, name).parse(text)


class _PlantParser:
    def __init__(self, file: str, name: str) -> None:
        self._file = file
        self._plant = Description(name)
        self._types = component_types()
        self._quantities = {"voltage", "current"}.union(*(t.measures for t in self._types.values()))
        self._defaults: dict[str, Settings] = {}
        self._lines: dict[str, int] = {}

    def parse(self, text: str) -> Description:
        later = []  # these may name parts that come further down
        for number, line in enumerate(text.split("\n"), start=1):
            line = " ".join(line.partition("#")[0].split())
            line = re.sub(r" ?(=|\+-|,|\.\.) ?", r"\1", line.replace("±", "+-"))
            words = line.replace("→", "->").split()
            if words and ("->" in "".join(words) or words[0].lower() in ("at", "faults")):
                later.append((number, words))
            elif words:
                with self._at(number):
                    self._declare(words[0].lower(), words[1:], number)
        for number, words in later:
            with self._at(number):
                if "->" in "".join(words):
                    self._connect(" ".join(words))
                elif words[0].lower() == "at":
                    self._schedule(words[1:])
                else:
                    self._faults(words[1:])
        self._check_whole()
        return self._plant

    @contextmanager
    def _at(self, line: int | None) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(error.cause, Location(self._file, line)) from None

    def _declare(self, keyword: str, words: list[str], line: int) -> None:
        known = [*self._types, *sorted(self._quantities)]
        if keyword not in [*known, *_KEYWORDS]:
            hint = suggest(keyword, [*known, *_KEYWORDS]) or f"; there are {', '.join(known)}"
            raise InputError(f"{keyword[:40]!r} is no type of component or sensor{hint}")
        if keyword == "runs":
            self._plant.cardinalities = [_number("a weight", word) for word in words]
            if not any(self._plant.cardinalities):
                raise InputError("give the weights of runs with 0, 1, 2… faults: runs 1 2")
            return
        if not words or not re.fullmatch(r"\w[\w.\-]*", words[0]):
            raise InputError(f"expected a name after {keyword!r}")
        name = words[0]
        settings = _settings(words[1:])
        if keyword == "system":
            self._system(name, settings)
        elif keyword == "defaults":
            self._set_defaults(name.lower(), settings, known)
        elif name in self._lines:
            raise InputError(f"{name!r} is already declared on line {self._lines[name]}")
        elif len(self._lines) >= MAX_PARTS:
            raise InputError(f"there are over {MAX_PARTS:,} parts, which is the limit")
        else:
            self._lines[name] = line
            add = self._component if keyword in self._types else self._sensor
            add(name, keyword, self._defaults.get(keyword, {}) | settings)

    def _system(self, name: str, settings: Settings) -> None:
        values, _ = _values(name, settings, _SYSTEM)
        if values["format"] != FORMAT:
            raise InputError(f"format {values['format']:g} needs a newer Stethos than this")
        if not 5 <= values["healthy"] <= values["duration"] / 2:
            raise InputError("healthy must be from 5 seconds to half the duration")
        plant = self._plant
        plant.name = name
        plant.duration = values["duration"]
        plant.healthy = values["healthy"]

    def _set_defaults(self, kind: str, settings: Settings, known: list[str]) -> None:
        if kind not in known:
            raise InputError(f"{kind!r} is no type of component or sensor{suggest(kind, known)}")
        declared = self._types[kind].parameters if kind in self._types else SENSOR_PARAMETERS
        numbers = {
            key: value for key, value in settings.items() if key not in ("command", "varies")
        }
        if "varies" in settings and kind not in self._types:
            raise InputError("only a load varies; a sensor has `wander`")
        _values(kind, numbers, {k: v._replace(default=1) for k, v in declared.items()})
        self._defaults[kind] = self._defaults.get(kind, {}) | settings

    def _component(self, name: str, type_name: str, settings: Settings) -> None:
        type = self._types[type_name]
        stem = settings.pop("command", name) if type.commands else name
        varies = None if "varies" in type.parameters else settings.pop("varies", None)
        values, spreads = _values(name, settings, type.parameters)
        variation = None if varies is None else _number("varies", varies)
        component = PlantComponent(name, type_name, type, values, spreads, variation)
        if variation and variation > (MOST_LOAD_VARIATION if component.can_vary else 0):
            raise InputError(f"only a load varies, by a share of at most {MOST_LOAD_VARIATION}")
        self._plant.components[name] = component
        for suffix, (parameter, when_true) in type.commands.items():
            if stem + suffix in self._plant.controls:
                raise InputError(f"the command {stem + suffix!r} is already taken")
            if stem.lower() != "none":
                self._plant.controls[stem + suffix] = Control(name, parameter, when_true)

    def _sensor(self, name: str, quantity: str, settings: Settings) -> None:
        if "at" not in settings:
            raise InputError(f"{name} needs at=COMPONENT")
        at = tuple(settings.pop("at").split(","))
        if quantity == POSITION:
            settings = {"lag": "0.1"} | settings | {"noise": "0.1", "gain": "0"}
        values, _ = _values(name, settings, SENSOR_PARAMETERS)
        if not 0.01 <= values["rate"] <= 1000:
            raise InputError("the rate must be from 0.01 to 1000 Hz")
        self._plant.sensors[name] = Sensor(name, quantity, at, **values)

    def _connect(self, line: str) -> None:
        groups = [[self._find(n.strip()) for n in part.split(",")] for part in line.split("->")]
        for sources, targets in pairwise(groups):
            for source, target in product(sources, targets):
                if not source.type.has_output:
                    raise InputError(f"{source.name} is a {source.type_name}, which has no output")
                if not target.type.has_input:
                    raise InputError(f"{target.name} is a {target.type_name}, which has no input")
                self._plant.connections.append((source.name, target.name))

    def _find(self, name: str) -> PlantComponent:
        components = self._plant.components
        if not name:
            raise InputError("the connection dangles: a component's name is missing")
        if name not in components:
            raise InputError(f"there is no component {name!r}{suggest(name, components)}")
        return components[name]

    def _schedule(self, words: list[str]) -> None:
        if len(words) < 2:
            raise InputError("expected a time and commands, as in: at 2..5 K1_CL=true")
        first, _, last = words[0].partition("..")
        span = sorted(_number("the time", token) for token in (first, last or first))
        chance = 1.0
        choices = []
        controls = self._plant.controls
        for choice in " ".join(words[1:]).split("|"):
            settings = _settings(choice.split(), fold=False)
            chance = _number("chance", settings.pop("chance")) if "chance" in settings else chance
            for command, value in settings.items():
                if command not in controls:
                    raise InputError(f"there is no command {command!r}{suggest(command, controls)}")
                if value.lower() not in _FLAGS:
                    raise InputError(f"{command} must be true, false or toggle")
            choices.append({command: _FLAGS[value.lower()] for command, value in settings.items()})
        self._plant.schedule.append(CommandSpan(span[0], span[1], chance, choices))

    def _faults(self, words: list[str]) -> None:
        if len(words) != 3:
            raise InputError("expected what fails, how and how often: faults relay StuckOpen 6")
        what = words[0]
        mode = words[1]
        weight = _number("the weight", words[2])
        groups = {name: [name] for name in self._lines}
        for name, component in self._plant.components.items():
            groups.setdefault(component.type_name, []).append(name)
        for name, sensor in self._plant.sensors.items():
            for group in [sensor.quantity] + ["sensor"] * (not sensor.is_position):
                groups.setdefault(group, []).append(name)
        members = groups.get(what) or groups.get(what.lower())
        if not members:
            raise InputError(f"this system has no {what!r}{suggest(what, groups)}")
        modes = self._plant.fault_modes().get(members[0], ())
        if mode not in modes:
            raise InputError(f"{what} has no mode {mode!r}; it has {', '.join(modes)}")
        if weight:
            self._plant.mix.append(FaultKind(tuple(members), mode, weight))

    def _check_whole(self) -> None:
        plant = self._plant
        if not plant.components or not plant.sensors:
            raise InputError("a plant needs components and sensors", Location(self._file))
        fed = {target for _, target in plant.connections}
        feeding = {source for source, _ in plant.connections}
        for name, component in plant.components.items():
            if name not in (fed if component.type.has_input else feeding):
                end = "input" if component.type.has_input else "output"
                where = Location(self._file, self._lines[name])
                raise InputError(f"{name} dangles: nothing is connected to its {end}", where)
        for name, sensor in plant.sensors.items():
            with self._at(self._lines[name]):
                for component in map(self._find, sensor.at):
                    if sensor.quantity not in ("voltage", "current", *component.type.measures):
                        raise InputError(f"{component.name} has no {sensor.quantity} to measure")
        if plant.duration > plant.longest_run:
            cause = f"parts × duration × the fastest rate is over the limit of {MAX_SAMPLES:,}"
            raise InputError(cause, Location(self._file))


def _settings(words: list[str], fold: bool = True) -> Settings:
    settings = {}
    for word in words:
        key, _, value = word.partition("=")
        key = key.lower() if fold else key
        if not (key and value):
            raise InputError(f"expected name=value, not {word[:40]!r}")
        if key in settings:
            raise InputError(f"{key!r} is given twice")
        settings[key] = value
    return settings


def _values(
    owner: str, settings: Settings, declared: Mapping[str, Parameter]
) -> tuple[dict[str, float], dict[str, float]]:
    """Each parameter's value, and its spread."""
    for key in settings:
        if key not in declared:
            hint = suggest(key, declared) or f"; it has {', '.join(declared)}"
            raise InputError(f"{owner} has no parameter {key!r}{hint}")
    values = {}
    spreads = {}
    for key, parameter in declared.items():
        text, _, spread = settings.get(key, "").partition("+-")
        value = _number(key, text) if key in settings else parameter.default
        if value is None:
            raise InputError(f"{owner} needs the parameter {key!r}")
        if parameter.positive and not value:
            raise InputError(f"{key} must be above 0")
        values[key] = float(value)
        spreads[key] = _number(key, spread) if spread else parameter.spread * value
    return values, spreads


def _number(what: str, text: str) -> float:
    try:
        number = float({"true": 1, "false": 0}.get(text.lower(), text))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e12:
        raise InputError(f"{what} must be a plain number from 0 to 1e12, not {text[:40]!r}")
    return number
