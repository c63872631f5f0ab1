"""A detector's incidents, gathered from its verdicts and scores a chunk of steps at a time.

It relies only on the names that `learn` writes for a person to read: the requirement `normal`, each
signal's scores, and the string `likeliest`. One from equations has a score for each residual
instead, and each fault's size and misfit.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stethos._base.document import counted, listed
from stethos.monitor.engine.planes import FALSE, UNKNOWN
from stethos.monitor.evidence import Tap
from stethos.runtime.program import Program
from stethos.system import Candidate, Candidates, labels
from stethos.system.incident import Incident
from stethos.trace.trace import Samples

SCORE_KINDS = ("level", "motion", "quiet", "relation")
_STRANGE_INPUTS = {"input": "left what was learned", "rest": "rested more than in the healthy logs"}
MAX_LISTED_SIGNALS = 8
TIE = 0.05
"""Faults share a step's vote if their squared misfits, in units of the limits, are this close."""
RIVAL = 0.7
"""Equations name no fault while another has this share of its votes."""
STEADY = 0.03
"""A size that strays by no more than this share of itself is as steady as any."""
UNSTEADY = 0.25
"""One that strays by more than this share is not stated."""
TURNING = 0.1
"""A fault is not named if its size has each sign at over this share of its steps."""
MAX_SIZES = 4096
SETTLING_STEPS = 30
SETTLING_WEIGHT = 0.1
"""A known fault is unlike its examples until the averages settle. So in this many first steps of an
incident, a vote for a fault unlike any known counts only this much."""

# Format 1 has a limit on each signal's offset and jump, which healthy rows break by chance. An
# alarm adds how many times over its limit the worst is, and a calm step takes a little off.
_ALARMS_TO_DETECT = 12.0
_MOST_A_STEP = 4.0
_CALM_A_STEP = 0.25
_OPENING_STEPS = 1000  # whose times tell whether the rows come at the pace that it learned


class Score(NamedTuple):
    """The nodes of one symptom of a signal. Its score is over 1 past its limit."""

    signal: str  # its column
    kind: str
    node: int
    measured: int
    expected: int | None
    accepted: int | None = None  # the level at which it has settled
    limit: int | None = None  # in format 1, by which the node is divided
    share: float = 1.0  # of the blame, where the symptom is one of several signals

    def at(self, numbers: Mapping[int, Samples], steps: slice) -> Samples:
        """Its values, counted from the level at which it has settled."""
        values = numbers[self.node][steps]
        with np.errstate(all="ignore"):
            if self.limit is not None:
                return np.asarray(np.abs(values) / numbers[self.limit][steps])
            level = 0 if self.accepted is None else numbers[self.accepted][steps]
            return np.asarray((values - level) / (1 + level))


class Lead(NamedTuple):
    """What one signal did in an incident, at the step at which it was worst."""

    score: Score
    peak: float
    since: float
    at: float
    measured: float
    expected: float
    distance: float  # from what was expected or the reading before the incident, if that is less

    def joined(self, other: "Lead") -> "Lead":
        """The higher score, the earlier start and the worse step of the two."""
        higher = other if other.peak > self.peak else self
        worse = other if other.distance >= self.distance else self
        since = min(self.since, other.since)
        return worse._replace(score=higher.score, peak=higher.peak, since=since)

    def to_json(self) -> dict[str, Any]:
        """One entry of the detail `signals`."""
        numbers = {"since": self.since, "at": self.at, "score": self.peak}
        numbers |= {"measured": self.measured, "expected": self.expected}
        numbers["by"] = self.measured - self.expected
        known = {key: value if math.isfinite(value) else None for key, value in numbers.items()}
        return {"signal": self.score.signal, "kind": self.score.kind, **known}


@dataclass
class _Trouble:
    """An incident that is being gathered."""

    start: float
    before: dict[int, float]  # each signal's last reading before it, by its node
    end: float | None = None
    steps: int = 0
    leads: dict[str, Lead] = field(default_factory=dict)
    peaks: dict[Score, float] = field(default_factory=dict)
    weights: Counter[str] = field(default_factory=Counter)  # of each signal's part in it
    votes: dict[str, float] = field(default_factory=dict)
    sizes: dict[str, Samples] = field(default_factory=dict)  # at the latest steps that chose each
    misfits: dict[str, int] = field(default_factory=dict)  # the node of each

    def standings(self) -> dict[str, float]:
        """The votes. Of faults that come close, those whose sizes are steady share them all."""
        close = [fault for fault in _contenders(self.votes) if fault in self.sizes]
        wandering = {fault: _wandering(self.sizes[fault]) for fault in close}
        # Faults with one misfit are those that the equations cannot tell apart.
        steady = {self.misfits[x] for x in close if wandering[x] <= 2 * min(wandering.values())}
        winners = [fault for fault in close if self.misfits[fault] in steady]
        total = sum(self.votes[fault] for fault in close)
        others = {fault: count for fault, count in self.votes.items() if fault not in close}
        if winners and all(_changes_sign(self.sizes[fault]) for fault in winners):
            return others | {labels.UNKNOWN: others.get(labels.UNKNOWN, 0) + total}
        return others | {fault: total / len(winners) for fault in winners}

    def incident(self) -> Incident:
        signals = tuple(name for name, _ in self.weights.most_common(MAX_LISTED_SIGNALS))
        worst = self.leads[signals[0]].measured if signals else math.nan
        votes = self.standings()
        fault = max(votes, key=votes.__getitem__, default=labels.UNKNOWN)
        is_shared = bool(self.sizes) and len(_contenders(votes)) > 1
        named = None if fault == labels.UNKNOWN or is_shared else fault
        has_size = named in self.sizes and _wandering(self.sizes[named]) <= UNSTEADY
        size = float(np.median(self.sizes[fault])) if has_size else None
        known = worst if math.isfinite(worst) else None
        return Incident(self.start, self.end, "fail", known, signals, named, size)


def _contenders(votes: Mapping[str, float]) -> list[str]:
    return [fault for fault, count in votes.items() if count > RIVAL * max(votes.values())]


def _changes_sign(sizes: Samples) -> bool:
    """Whether a fault would have to keep turning round, as it must to mimic a stuck sensor."""
    return bool(min(np.mean(sizes > 0), np.mean(sizes < 0)) > TURNING)


def _wandering(sizes: Samples) -> float:
    """How far a size strays from its median, as a share of that."""
    middle = np.median(sizes)
    return max(STEADY, float(np.median(np.abs(sizes - middle)) / (abs(middle) + 1e-100)))


class Incidents:
    """Give `take` the values of `nodes` at each step, and the verdicts of `normal`."""

    def __init__(self, program: Program) -> None:
        shown = {s.name: s.node for subformula in program.subformulas for s in subformula.shown}
        self.scores = _scores(program, shown) or _limits_of_format_1(program, shown)
        self.scores += _balances(program, shown)
        self._fits = {
            fault: (shown[f"{fault}_misfit"], shown[f"{fault}_size"])
            for fault in program.strings
            if f"{fault}_misfit" in shown and f"{fault}_size" in shown
        }
        self._strings = program.strings
        self._likeliest = shown.get("likeliest")
        self._inputs = {
            (signal.column, kind): shown[f"{signal.name}_{kind}"]
            for signal in program.inputs
            for kind in _STRANGE_INPUTS
            if f"{signal.name}_{kind}" in shown
        }
        self._doubt = shown.get("doubt")  # over 1 where a rest is why a step has no verdict
        nodes = {node for score in self.scores for node in score[2:-1]}
        nodes |= {self._likeliest, self._doubt}
        nodes |= {node for pair in self._fits.values() for node in pair}
        self.nodes = {node for node in (*nodes, *self._inputs.values()) if node is not None}
        names = [requirement.name for requirement in program.requirements]
        self.tap = Tap(names.index("normal"), self.nodes, self.take)
        self.steps = 0
        self.unjudged = 0
        self._opening_times: list[float] = []
        self._unfamiliar: dict[tuple[str, str], None] = {}
        self._troubles: list[_Trouble] = []
        self._open: _Trouble | None = None
        self.is_of_format_1 = any(score.limit is not None for score in self.scores)
        self._excess = 0.0
        self._measured = {score.measured for score in self.scores}
        self._readings: dict[int, float] = {}  # at the last step without an alarm

    @property
    def step_seconds(self) -> float | None:
        """The usual time between the first steps that differ in time."""
        intervals = np.diff(self._opening_times)
        return float(np.median(intervals[intervals > 0])) if (intervals > 0).any() else None

    def take(
        self,
        times: Samples,
        verdicts: Samples,
        numbers: Mapping[int, Samples],
        moments: Samples | None = None,
    ) -> None:
        """Follow the next steps. Of several `moments`, a step has its worst, or else its last."""
        if moments is not None:
            scores = (score.at(numbers, slice(None)) for score in self.scores)
            order = np.lexsort((reduce(np.fmax, scores, np.ones(len(moments))), moments))
            chosen = order[np.flatnonzero(np.diff(moments, append=len(times)))]
            numbers = {node: numbers[node][chosen] for node in self.nodes}
        self._opening_times += times[: max(0, _OPENING_STEPS - self.steps)].tolist()
        self.steps += len(times)
        if (is_unjudged := verdicts == UNKNOWN).any():
            self.unjudged += int(is_unjudged.sum())
            is_doubted = self._doubt is not None and numbers[self._doubt] > 1
            for (column, kind), node in self._inputs.items():
                if ((numbers[node] > 1) & (is_doubted if kind == "rest" else is_unjudged)).any():
                    self._unfamiliar[column, kind] = None
        is_alarm = verdicts == FALSE
        edges = [0, *(np.flatnonzero(np.diff(is_alarm)) + 1).tolist(), len(times)]
        for first, end in pairwise(edges):
            if is_alarm[first]:
                self._alarm(times, numbers, slice(first, end))
                continue
            self._readings = {node: numbers[node][end - 1] for node in self._measured}
            if self._open:
                self._calm(float(times[first]), end - first)

    def _alarm(self, times: Samples, numbers: Mapping[int, Samples], steps: slice) -> None:
        trouble = self._open = self._open or _Trouble(float(times[steps.start]), self._readings)
        trouble.end = None
        worst = np.ones(steps.stop - steps.start)
        for score in self.scores:
            values = score.at(numbers, steps)
            if (is_over := values > 1).any():
                worst = np.fmax(worst, values)
                self._note(trouble, score, values, is_over, times, numbers, steps.start)
        self._vote(trouble, numbers, steps, worst > 1)
        trouble.steps += len(worst)
        gain = np.minimum(worst, _MOST_A_STEP).sum() if self.is_of_format_1 else _ALARMS_TO_DETECT
        self._excess = min(_ALARMS_TO_DETECT, self._excess + float(gain))
        if self._excess == _ALARMS_TO_DETECT and self._troubles[-1:] != [trouble]:
            self._troubles.append(trouble)

    def _calm(self, time: float, steps: int) -> None:
        assert self._open
        self._open.end = time if self._open.end is None else self._open.end
        self._excess = max(0.0, self._excess - _CALM_A_STEP * steps) if self.is_of_format_1 else 0
        if not self._excess:
            self._open = None

    @staticmethod
    def _note(
        trouble: _Trouble,
        score: Score,
        values: Samples,
        is_over: Samples,
        times: Samples,
        numbers: Mapping[int, Samples],
        first: int,
    ) -> None:
        # On a logarithmic scale, a signal that strays in several ways outweighs one that only
        # follows it, and so does one that strays for long.
        weight = float(np.log1p(np.minimum(values[is_over], 1e6)).sum())
        trouble.weights[score.signal] += score.share * weight  # type: ignore[assignment]
        # A filtered score peaks late, so the worst reading is sought at each of its new highs.
        highs = np.fmax.accumulate(np.append(trouble.peaks.get(score, 1.0), values))
        trouble.peaks[score] = float(highs[-1])
        steps = first + np.flatnonzero(highs[1:] > highs[:-1])
        if not len(steps):
            return
        measured = numbers[score.measured][steps].astype(float)  # it may be a flag
        expected = measured * math.nan if score.expected is None else numbers[score.expected][steps]
        usual = trouble.before.get(score.measured, measured[0])
        distances = np.nan_to_num(np.fmin(np.abs(measured - expected), np.abs(measured - usual)))
        at = np.flatnonzero(distances == distances.max())[-1]
        worst = (times[steps[at]], measured[at], expected[at], distances[at])
        lead = Lead(score, trouble.peaks[score], float(times[steps[0]]), *map(float, worst))
        earlier = trouble.leads.get(score.signal)
        trouble.leads[score.signal] = earlier.joined(lead) if earlier else lead

    def _vote(
        self, trouble: _Trouble, numbers: Mapping[int, Samples], steps: slice, is_over: Samples
    ) -> None:
        codes = np.full(steps.stop - steps.start, -1.0)
        if self._likeliest is not None:
            codes = np.nan_to_num(numbers[self._likeliest][steps], nan=-1)
        is_settling = trouble.steps + np.arange(len(codes)) < SETTLING_STEPS
        if self._fits:  # residuals within their limits tell nothing of the fault
            is_named = np.isin(codes, [self._strings.index(fault) for fault in self._fits])
            self._share_votes(trouble, numbers, steps.start + np.flatnonzero(is_over & is_named))
            codes, is_settling = codes[is_over & ~is_named], is_settling[is_over & ~is_named]
        for code in np.unique(codes).tolist():
            fault = labels.UNKNOWN if code < 0 else self._strings[int(code)]
            weights = np.where(is_settling & (fault == labels.UNKNOWN), SETTLING_WEIGHT, 1)
            trouble.votes[fault] = trouble.votes.get(fault, 0) + float(weights[codes == code].sum())

    def _share_votes(self, trouble: _Trouble, numbers: Mapping[int, Samples], at: Samples) -> None:
        """At each of these steps, among the faults that explain the residuals equally well."""
        misfits = np.array([numbers[misfit][at] ** 2 for misfit, _ in self._fits.values()])
        fits = misfits <= misfits.min(axis=0) + TIE
        for (fault, (misfit, size)), is_chosen in zip(self._fits.items(), fits, strict=True):
            if is_chosen.any():
                shares = 1 / fits.sum(axis=0)[is_chosen]
                trouble.votes[fault] = trouble.votes.get(fault, 0) + float(shares.sum())
                sizes = [trouble.sizes.get(fault, np.empty(0)), numbers[size][at[is_chosen]]]
                trouble.sizes[fault] = np.concatenate(sizes)[-MAX_SIZES:]
                trouble.misfits[fault] = misfit

    def __len__(self) -> int:
        return len(self._troubles)

    def listed(self, first: int = 0) -> list[Incident]:
        """The incidents so far, from this one on."""
        return [trouble.incident() for trouble in self._troubles[first:]]

    def candidates(self) -> tuple[Candidates, bool]:
        """The faults by their share of the incidents' steps, and whether the first is sure."""
        votes: dict[str, float] = {}
        for trouble in self._troubles:
            votes |= {
                fault: votes.get(fault, 0) + count for fault, count in trouble.standings().items()
            }
        total = sum(votes.values())
        ranked = Candidates.of(
            Candidate({name: name}, count / total) for name, count in votes.items()
        )
        is_settling = self._likeliest is not None and self.alarms < SETTLING_STEPS
        return ranked, bool(ranked) and not (is_settling and labels.UNKNOWN in ranked[0].faults)

    @property
    def alarms(self) -> int:
        """The steps at which an incident's alarm was on."""
        return sum(trouble.steps for trouble in self._troubles)

    def leads(self) -> list[Lead]:
        """For the most telling signals of all incidents, what each did in its worst one."""
        weights: Counter[str] = sum((trouble.weights for trouble in self._troubles), Counter())
        leads = []
        for signal, _ in weights.most_common(MAX_LISTED_SIGNALS):
            parts = [trouble.leads[signal] for trouble in self._troubles if signal in trouble.leads]
            leads.append(max(parts, key=lambda lead: lead.peak))
        return leads

    def blind_spots(self) -> list[str]:
        """Why some steps have no verdict."""
        steps = counted(self.unjudged, "step")
        for kind, deed in _STRANGE_INPUTS.items():
            if inputs := [column for column, how in self._unfamiliar if how == kind]:
                return [f"{listed(inputs)} {deed}, so {steps} could not be judged"]
        return [f"{steps} could not be judged, for want of samples"] if self.unjudged else []


def _scores(program: Program, shown: Mapping[str, int]) -> list[Score]:
    nodes = enumerate(program.instructions)
    accepted = {node.operand_nodes[0]: at for at, node in nodes if node.op == "ACCEPTED"}
    inputs = {node.bound: at for at, node in enumerate(program.instructions) if node.op == "INPUT"}
    scores = []
    for position, signal in enumerate(program.inputs):
        for kind in SCORE_KINDS:
            if (node := shown.get(f"{signal.name}_{kind}")) is not None:
                expected = shown.get(f"{signal.name}_expected")
                scores.append(
                    Score(signal.column, kind, node, inputs[position], expected, accepted.get(node))
                )
    return scores


def _balances(program: Program, shown: Mapping[str, int]) -> list[Score]:
    """A residual's score counts against each of the signals from which it is computed."""
    columns = {
        at: program.inputs[node.bound].column
        for at, node in enumerate(program.instructions)
        if node.op == "INPUT" and program.inputs[node.bound].role == "level"
    }
    scores = []
    for name, node in shown.items():
        if re.fullmatch(r"r\d+_balance", name):
            needed = {node}
            for at in range(node, -1, -1):
                if at in needed:
                    needed.update(program.instructions[at].operand_nodes)
            read = sorted(needed & columns.keys())
            scores += [
                Score(columns[at], "balance", node, at, None, share=1 / len(read)) for at in read
            ]
    return scores


def _limits_of_format_1(program: Program, shown: Mapping[str, int]) -> list[Score]:
    normal = next(
        requirement for requirement in program.requirements if requirement.name == "normal"
    )
    limits = {measure.text: measure.limit for measure in normal.measures}
    scores = []
    for signal in program.inputs:
        for kind, text in (("offset", "abs({})"), ("jump", "{}")):
            names = [f"{signal.name}_{kind}", signal.name, f"{signal.name}_expected"]
            limit = limits.get(text.format(names[0]))
            if limit is not None and all(name in shown for name in names):
                node, measured, expected = (shown[name] for name in names)
                scores.append(Score(signal.column, kind, node, measured, expected, limit=limit))
    return scores
