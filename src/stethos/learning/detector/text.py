"""A fitted detector as a specification: what a person reads first, and the tables last."""

from collections.abc import Iterator

import numpy as np

from stethos.learning.detector import functions, tuning
from stethos.learning.detector.fitting import DetectorFit, Faults
from stethos.learning.detector.functions import above, below, outside
from stethos.learning.detector.habits import LEAST_POWER, Habits, band_edges
from stethos.learning.detector.recordings import Recordings
from stethos.learning.detector.relations import PAST_STEPS, Predictors
from stethos.learning.writing import (
    array,
    comment,
    declaration,
    free_names,
    long_enough,
    quoted,
    table,
)
from stethos.system.labels import UNKNOWN

FORMAT = 2

_SUFFIXES = """
    level motion quiet relation input expected offset jump shapes bands reading
    rest trend shape swing lag response
"""
_DEFINED = """
    centred now before unexplained unforeseen features evidence distances best strongest likeliest
    fault faults healthy familiar known_fault relations dynamics sizes strange fault_evidence
    fault_distances own_scores relation_scores normal unchanged change bandpower
    symptoms swings argmax product inputs ages age is_whole is_paced
    is_sparse is_paused is_resting has_whole_steps idle judged paced step drivers driven recovering
    is_broken is_strange is_full doubts doubt
"""


def specification(recordings: Recordings, fit: DetectorFit) -> str:
    """The text of the .stx file."""
    return "\n".join(_Writer(recordings, fit).lines()) + "\n"


class _Writer:
    def __init__(self, recordings: Recordings, fit: DetectorFit) -> None:
        self._recordings = recordings
        self._fit = fit
        self._columns = recordings.columns
        self._pace = recordings.pace
        self._kinds = {column.name: column.kind for column in self._columns}
        self._names = free_names(self._kinds, _SUFFIXES.split(), functions.NAMES + _DEFINED.split())
        self._own_scores: list[str] = []
        self._relation_scores: list[str] = []
        self._doubts: list[str] = []  # the scores that a resting input excuses
        judged = fit.roles.related or fit.roles.signals
        moving = (self._columns[at] for at in (*judged, *fit.roles.explaining))
        self._dense = [
            self._names[c.name] for c in moving if c.name in self._pace.dense and c.kind != "string"
        ]
        self._may_be_thin = bool(self._dense) and self._pace.least_samples > 1

    def _name(self, at: int) -> str:
        return self._names[self._columns[at].name]

    def _is_refined(self, at: int) -> bool:
        """Whether a column's readings are not simply its samples."""
        return at in self._fit.markers or (
            self._pace.is_averaged and self._columns[at].kind == "float"
        )

    def _number(self, at: int) -> str:
        """A column as a number."""
        name, column = self._name(at), self._columns[at]
        if column.state is not None:
            return f"if({name} == {quoted(column.state)}, 1.0, 0.0)"
        if self._is_refined(at):
            return f"{name}_reading"
        return f"if({name}, 1.0, 0.0)" if column.kind == "bool" else name

    def lines(self) -> Iterator[str]:
        fit = self._fit
        yield from self._preamble()
        yield "\nINPUT"
        for column, kind in self._kinds.items():
            yield declaration(self._names[column], kind, column, is_kept=kind == "string")
        yield "\nDEFINE" + functions.OUTSIDE + functions.ONCE_KNOWN
        yield from self._readings()
        yield from self._conditions()
        # What signals do under strange conditions must not linger in filters and incidents.
        yield f"  counted(x) := {'if(familiar, x, 0.0)' if fit.conditions else 'x'};"
        yield functions.incidents(self._pace.period, bool(fit.conditions)) + functions.SYMPTOMS
        if any(habits.shape for habits in fit.habits.values()):
            is_sound = ["is_whole"] * bool(self._dense) + ["familiar"] * bool(fit.conditions)
            yield f"  is_broken := H[0, 1] !({' && '.join(is_sound) or 'true'});"
            yield functions.SHAPES
        yield from self._rests()
        if fit.predictors:
            yield from self._predictions(fit.predictors)
        for at, habits in fit.habits.items():
            yield ""
            yield from self._habits(at, habits)
        yield ""
        yield from self._verdicts()
        yield from self._tables()

    def _preamble(self) -> Iterator[str]:
        yield f"-- Learned detector, format {FORMAT}."
        yield from comment(
            f"From {self._fit.healthy_rows:,} healthy steps. Each signal has a score for its "
            "level, its motion, its going quiet and its relation to the others. A score's numbers "
            "are the healthy range and the margins beyond it, in the signal's own unit. They can "
            "be edited."
        )
        yield "VERSION 3;"
        if period := self._pace.period:
            yield (
                f"RATE {1 / period}Hz;"
                if period.numerator == 1 < period.denominator
                else f"RATE {float(period):.9g}s;"
            )
        else:
            yield "-- The logs had no clock, so a row is a step. Give it rows at the same pace."

    def _sample(self, at: int) -> str:
        """A column without the values that stand for no reading."""
        name = self._name(at)
        is_marker = " || ".join(f"{name} == {value!r}" for value in self._fit.markers.get(at, ()))
        return f"if({is_marker}, unknown, {name})" if is_marker else name

    def _readings(self) -> Iterator[str]:
        for at in filter(self._is_refined, range(len(self._columns))):
            reading = self._sample(at)
            if self._pace.is_averaged:  # a filter over no time is the mean of a step
                reading = f"lowpass({reading}, 0 steps)"
            yield f"  {self._number(at)} := {reading};"
        if self._dense:
            yield "  -- A value that is held over a missing sample is no evidence."
            yield from array("ages", (f"age({name})" for name in self._dense))
            if self._may_be_thin:
                yield from self._fullness()
            else:
                yield "  is_whole := sum(ages) == 0;"
                yield "  step(x) := if(Y !is_whole, 0.0, x - prev(x, x));"
            yield from self._pacing()
        else:
            yield "  step(x) := change(x);\n  paced(x) := x;"

    def _fullness(self) -> Iterator[str]:
        yield "  -- Nor is a mean of few samples. Over n of them, the mean change of TAU is 1/n."
        clock = f"TAU + once_known(0.0 * {self._dense[0]})"
        yield f"  is_full := TAU > 0 && lowpass(change({clock}), 0 steps)"
        yield f"    * {self._pace.least_samples - 0.5} < 1;"
        yield "  is_whole := sum(ages) == 0 && is_full;"
        yield "  step(x) := if(!is_full || Y !is_whole, 0.0, x - prev(x, x));"

    def _pacing(self) -> Iterator[str]:
        yield "  -- Rows that come far more seldom than in health are kept out of the filters."
        yield "  idle := once_known(min(ages));"
        yield f"  has_whole_steps := O[0, {tuning.PACE_STEPS}] H[0, {PAST_STEPS}] is_whole;"
        is_empty = "!is_full" if self._may_be_thin else "idle > 0"
        is_absent = "is_sparse"
        if self._pace.longest_pause:
            seconds = (tuning.PAUSE_STEPS + 0.5) * (self._pace.period or 0)
            yield f"  is_paused := idle > {seconds:.6g};"
            is_empty += " && !is_paused"
            is_absent += " || is_paused || !has_whole_steps"
        empty = f"count({is_empty}, {tuning.PACE_STEPS} steps)"
        yield f"  is_sparse := {empty} > {tuning.MOST_EMPTY_STEPS};"
        yield f"  paced(x) := if({is_absent}, unknown, x);"

    def _conditions(self) -> Iterator[str]:
        scores: dict[str, str] = {}
        for at, seen in self._fit.conditions.items():
            name = self._name(at)
            scores[name] = outside(self._number(at), seen)
            if self._columns[at].state is not None:
                states = (c.state for c in self._columns if c.name == self._columns[at].name)
                is_seen = " || ".join(f"{name} == {quoted(state or '')}" for state in states)
                scores[name] = f"if({is_seen}, 0.0, 2.0)"
        if not scores:
            return
        yield "  -- Where an input leaves what was seen of it, no incident begins or is ruled out."
        yield from (f"  {name}_input := {score};" for name, score in scores.items())
        yield from array("inputs", (f"{name}_input" for name in scores))
        yield "  is_strange := forsome(x: inputs)(once_known(x) > 1);"
        yield "  -- The step that ends a spell of that is no fairer a test."
        familiar = "!is_strange && (TAU < 2 || !Y H[0, 1] is_strange)"
        if self._fit.roles.explaining:
            yield from self._recovery()
            familiar += f" && H[0, {tuning.SWING_STEPS[0]}] !recovering"
        yield f"  familiar := {familiar};"

    def _recovery(self) -> Iterator[str]:
        """An input that explains signals leaves its mark on them, and then on their filters."""
        names = dict.fromkeys(self._name(at) for at in self._fit.roles.explaining)
        yield from array("drivers", (f"{name}_input" for name in names))
        ranges = {at: self._fit.habits[at].level for at in self._related()}
        levels = [outside(self._number(at), seen) for at, seen in ranges.items() if seen]
        yield "  -- Nor is it while signals that the input drove out of their range come back."
        yield from array("driven", levels or ["0.0"])
        longest = tuning.STRETCHES_TO_ACCEPT_RELATION * functions.stretch_steps(self._pace.period)
        yield "  recovering := forsome(x: driven)(once_known(x) > 0)"
        yield f"    S[0, {longest}] forsome(x: drivers)(once_known(x) > 1);"

    def _rests(self) -> Iterator[str]:
        tests: dict[str, list[str]] = {}  # a mode has one for each of its states
        for at, driver in self._fit.drivers.items():
            number = self._number(at)
            is_calm = "\n    || ".join(
                f"once_known({least:.3g} - swing({number}, {window} steps)) > 0"
                for window, least in driver.least_swings.items()
            )
            test = f"resting(once_known({number}), {driver.longest_hold}, {is_calm or 'false'})"
            if self._columns[at].state is not None:  # a mode rests only in the state that it is in
                test = f"once_known({number}) > 0 && {test}"
            tests.setdefault(self._name(at), []).append(test)
        if tests:
            yield functions.RESTS
        for name, parts in tests.items():
            yield f"  {name}_rest := if({' || '.join(parts)}, 2.0, 0.0);"

    def _predictions(self, predictors: Predictors) -> Iterator[str]:
        variables = predictors.variables
        centred = []
        for at, centre, drifts in zip(
            variables.columns, variables.centres.tolist(), variables.drifts, strict=True
        ):
            number = self._number(at)
            if drifts:
                centred.append(f"{number} - lowpass({number}, {tuning.DRIFT_STEPS} steps)")
            else:
                centred.append(f"{number} - {centre:.15g}")
        if self._dense:
            centred[0] = f"if(is_whole, {centred[0]}, unknown)"
        yield "  -- A signal that drifts is taken relative to its own recent mean."
        yield from array("centred", centred)
        products = (" * ".join(f"centred[{at}]" for at in curve) for curve in variables.curves)
        plain = (f"centred[{at}]" for at in range(len(centred)))
        yield from array("now", [*plain, *products]) if variables.curves else ["  now := centred;"]
        yield "  before := {prev(x, x) for x: now};"
        yield "  unexplained := product(relations, now);"
        earlier = f"{{prev(x, x) for x: before[0..{variables.judged - 1}]}}"
        yield f"  unforeseen := product(dynamics, now, before, {earlier});"

    def _habits(self, at: int, habits: Habits) -> Iterator[str]:
        name, number = self._name(at), self._number(at)
        yield from self._bands(at, habits)
        yield from self._expectations(at)
        quiet = {
            window: f"once_known({below(f'swing({number}, {window} steps)', limits)})"
            for window, limits in habits.swings.items()
        }
        frozen = [quiet.pop(window) for window in habits.swings if window < tuning.SWING_STEPS[0]]
        shape = habits.shape and above(f"shape(unbroken({number}), {name}_shapes)", habits.shape)
        # The second scores of each kind are those that a resting input may explain.
        kinds = (
            ("level", self._levels(at, habits), "trend", functions.trends(number, habits)),
            ("motion", self._motions(at, habits), "shape", [f"once_known({shape})"] * bool(shape)),
            ("quiet", frozen, "swing", list(quiet.values())),
            ("relation", self._relations(at), "lag", self._lags(at)),
        )
        drivers = (by for by, driver in self._fit.drivers.items() if at in driver.signals)
        rests = " + ".join(dict.fromkeys(f"{self._name(by)}_rest" for by in drivers))
        for kind, scores, part, excusable in kinds:
            if rests and excusable:
                yield self._worst(f"{name}_{part}", excusable)
                self._doubts.append(f"if({rests} > 0, {name}_{part}, 0.0)")
                scores.append(f"if({rests} > 0, 0.0, {name}_{part})")
            else:
                scores += excusable
            if scores:
                group = self._relation_scores if kind == "relation" else self._own_scores
                group.append(f"{name}_{kind}")
                yield self._worst(f"{name}_{kind}", scores)

    def _levels(self, at: int, habits: Habits) -> list[str]:
        if not habits.level:
            return []
        level = outside(self._number(at), habits.level)
        if self._may_be_thin and habits.extremes and self._is_refined(at):
            return [f"if(is_full, {level},\n    {outside(self._sample(at), habits.extremes)})"]
        return [level]

    def _motions(self, at: int, habits: Habits) -> list[str]:
        number = self._number(at)
        scores = [outside(f"step({number})", habits.change)]
        if habits.spread and self._is_refined(at):  # a mean hides a short spike
            scores.append(outside(f"{self._sample(at)} - {number}", habits.spread))
        if habits.shift:
            scores.append(f"once_known({outside(f'shift(unbroken({number}))', habits.shift)})")
        for band, limits in enumerate(habits.bands):
            scores.append(f"once_known({outside(f'{self._name(at)}_bands[{band}]', limits)})")
        return scores

    def _bands(self, at: int, habits: Habits) -> Iterator[str]:
        if not habits.bands:
            return
        assert self._pace.period
        centred = f"paced({self._number(at)}) - {habits.centre:.12g}"
        window = f"{tuning.SPECTRUM_STEPS} steps"
        powers = (
            f"log(bandpower({centred}, {window}, {low:.6g}, {high:.6g}) + {LEAST_POWER})"
            for low, high in band_edges(self._pace.period)
        )
        yield from array(f"{self._name(at)}_bands", powers)

    def _worst(self, name: str, scores: list[str]) -> str:
        joined = ",\n    ".join(scores)
        worst = joined if len(scores) == 1 else f"max({joined})"
        return f"  {name} := counted({worst});" if self._fit.conditions else f"  {name} := {worst};"

    def _related(self) -> list[int]:
        predictors = self._fit.predictors
        return predictors.variables.columns[: predictors.variables.judged] if predictors else []

    def _expectations(self, at: int) -> Iterator[str]:
        name, number = self._name(at), self._number(at)
        if response := self._fit.responses.get(at):
            terms = [f"({self._number(by)} - {mean:.15g})" for by, mean in response.centres.items()]
            terms += [f"{term} * {term}" for term in terms]
            parts = (f"{x:.7g} * {term}" for x, term in zip(response.weights, terms, strict=False))
            drive = "\n    + ".join([f"{response.constant:.12g}", *parts])
            settling = response.steps_to_settle
            yield f"  {self._response(at)} := lagging({drive}, {response.lag} steps, {settling});"
        if at not in self._related():
            return
        place = self._related().index(at)
        expected, error = f"{number} - unexplained[{place}]", f"{number} - {name}_expected"
        if response:
            expected = f"if(known({name}_response), {name}_response, {expected})"
            error = f"unexplained[{place}]"
        yield f"  {name}_expected := {expected};"
        yield f"  {name}_offset := lasting({error});"
        yield f"  {name}_jump := recent(unforeseen[{place}]);"

    def _relations(self, at: int) -> list[str]:
        if at not in self._fit.offsets:
            return []
        offset = outside(f"{self._name(at)}_offset", self._fit.offsets[at])
        jump = above(f"{self._name(at)}_jump", self._fit.jumps[at])
        return [f"confirmed(max({offset},\n    {jump}))"]

    def _lags(self, at: int) -> list[str]:
        if not (response := self._fit.responses.get(at)):
            return []
        expected = f"{self._name(at)}_expected"
        # A condition that names a value is also what lets a report show it.
        is_known = " && ".join(f"known({x})" for x in dict.fromkeys([self._response(at), expected]))
        offset = f"lasting(if({is_known}, {self._number(at)} - {expected}, 0.0))"
        return [f"confirmed({outside(offset, response.offset)})"]

    def _response(self, at: int) -> str:
        """The name of a signal's response. Without a relation, it is all that is expected."""
        return self._name(at) + ("_response" if at in self._related() else "_expected")

    def _verdicts(self) -> Iterator[str]:
        fit = self._fit
        groups = {"own_scores": tuning.STRETCHES_TO_ACCEPT}
        yield from array("own_scores", self._own_scores)
        if self._relation_scores:
            groups["relation_scores"] = tuning.STRETCHES_TO_ACCEPT_RELATION
            yield from array("relation_scores", self._relation_scores)
        yield (
            "  healthy := "
            + " && ".join(f"foreach(x: {g})(!astray(x, {n}))" for g, n in groups.items())
            + ";"
        )
        verdict = "healthy"
        if fit.faults:
            yield from self._faults(fit.faults)
            verdict += " && !(known_fault && familiar)" if fit.conditions else " && !known_fault"
        if fit.conditions:
            verdict += "\n    && (familiar && known(sum(inputs)) || unknown < 0)"
        if self._doubts:
            yield from array("doubts", self._doubts)
            yield "  doubt := if(max(doubts) > 1, 2.0, 0.0);"
            verdict += "\n    && (doubt == 0 || unknown < 0)"
        steps_to_fill = max(habits.steps_to_fill for habits in fit.habits.values())
        if self._dense and self._pace.longest_pause:
            yield from self._pauses(verdict, steps_to_fill)
            verdict = "(judged || is_resting) && (is_paced || unknown < 0)"
        elif self._dense:  # motion and relations are judged only over whole steps in a row
            verdict += "\n    && (!is_sparse && has_whole_steps || unknown < 0)"
        yield "\nSPEC"
        yield f'  normal "There is no incident": {verdict};'
        yield '  warn unchanged "No signal has settled in a new state":'
        yield (
            "    "
            + " && ".join(f"foreach(x: {g})(settled(x, {n}) == 0)" for g, n in groups.items())
            + ";"
        )
        settling = (response.steps_to_settle for response in fit.responses.values())
        yield long_enough(max([steps_to_fill, *settling]))

    def _pauses(self, verdict: str, steps_to_fill: int) -> Iterator[str]:
        restarting = functions.calm_steps(self._pace.period) + PAST_STEPS
        yield f"  judged := {verdict};"
        yield "  -- The healthy logs pause, so a pause lacks nothing if enough rows came before it."
        yield f"  is_resting := O[0, {restarting}] is_paused && !known(if(judged, 1.0, 0.0));"
        yield f"  is_paced := idle <= {self._pace.longest_pause} && if(rise(is_paused),"
        yield f"    count(is_whole, {2 * steps_to_fill} steps) >= {steps_to_fill},"
        yield f"    O[0, {tuning.PACE_STEPS}] is_paused || has_whole_steps && !is_sparse);"

    def _faults(self, faults: Faults) -> Iterator[str]:
        names = [self._name(at) for at in self._related()]
        yield (
            "\n  -- Each named fault has evidence against health, and a distance from its examples."
            + functions.FAULTS
        )
        yield from array("faults", map(quoted, self._recordings.faults))
        bands = [
            f"{self._name(at)}_bands[{band}]"
            for at, h in self._fit.habits.items()
            for band in range(len(h.bands))
        ]
        if bands:  # what a fast signal does from one sample to the next tells far less
            yield from array("features", bands)
        else:
            yield from array(
                "symptoms", (f"{n}_{kind}" for kind in ("offset", "jump") for n in names)
            )
            yield "  features := scaled(symptoms, sizes[0]);"
            yield from array(
                "swings",
                (
                    f"wobble({of}[{at}])"
                    for of in ("unexplained", "now")
                    for at in range(len(names))
                ),
            )
        more = "" if bands else ", scaled(swings, sizes[1])"
        yield "  evidence := {gathered(from_zero(x))"
        yield f"    for x: product(fault_evidence, features{more})}};"
        yield "  distances := {gathered(x)"
        yield "    for x: product(fault_distances, features, {x * x for x: features})};"
        yield "  best := argmax(evidence);"
        slower = f"lowpass(x, {tuning.EVIDENCE_STEPS} steps)"
        yield f"  strongest := max({{min(x, {slower}) for x: evidence}});"
        yield f'  likeliest := if(distances[best] > strange[0][best], "{UNKNOWN}", faults[best]);'
        is_strong = f"once_known(strongest) > {faults.evidence_limit:.3g}"
        lasts = f"strongest > 0 S[0, {tuning.STRETCH_STEPS}] {is_strong}"
        yield f'  known_fault := likeliest != "{UNKNOWN}" && ({lasts});'
        yield '  fault := if(healthy && !known_fault, "none", likeliest);'

    def _tables(self) -> Iterator[str]:
        fit = self._fit
        yield "\n-- The rest is fitted numbers."
        for at, habits in fit.habits.items():
            if habits.shapes is not None and habits.shape:
                # A window's squared distance from a shape is its own square, plus this product.
                rows = np.column_stack([-2 * habits.shapes, (habits.shapes**2).sum(axis=1)])
                yield from table(f"{self._name(at)}_shapes", rows, digits=9)
        if fit.predictors:
            yield from table("relations", fit.predictors.relations)
            yield from table("dynamics", fit.predictors.dynamics)
        if fit.faults:
            yield from table("sizes", fit.faults.sizes.reshape(2, -1))
            yield from table("strange", fit.faults.strange[None])
            yield from table("fault_evidence", fit.faults.classifier.evidence, digits=6)
            yield from table("fault_distances", fit.faults.classifier.distances, digits=5)
