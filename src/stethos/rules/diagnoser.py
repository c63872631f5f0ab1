"""A rule base as a `Diagnoser`. Its one candidate is its established solutions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from stethos._base.document import Document
from stethos.rules.engine import Engine
from stethos.rules.knowledge import ESTABLISHED
from stethos.system import Candidate, Candidates, Diagnosis, Observation, Value
from stethos.system.describer import Describer

# A rule base's ratings as a table.


class RatingsDescriber(Describer):
    """The describer of a rule base's diagnoser."""

    known = frozenset(["ratings"])

    def describe(
        self, document: Document, details: Mapping[str, Any], time_unit: str | None
    ) -> None:
        """Add each rated solution, the highest score first, with the rules that fired."""
        ratings = details.get("ratings", {})
        rows = []
        for name, rating in sorted(ratings.items(), key=lambda pair: -(pair[1]["score"] or 0)):
            first, *others = rating["rules"] or [""]
            rows.append([name, rating["state"], rating["score"] or "", first])
            rows += [["", "", "", rule] for rule in others]
        if rows:
            document.heading("Ratings")
            document.table(["solution", "state", "score", "rules that fired"], rows)


# A rule base as a `Diagnoser`. Its one candidate is its established solutions.


class RuleDiagnoser:
    """The diagnoser whose readings are answers to a rule base's questions."""

    describer = RatingsDescriber()

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._findings: dict[str, Value | None] = {}

    def observe(self, observation: Observation) -> None:
        """Take in answers, which replace earlier ones to the same questions."""
        self._findings |= observation.sensors

    def diagnosis(self) -> Diagnosis:
        """The established solutions. Its details also rate the suggested ones."""
        ratings = self._engine.rate(self._findings)
        rated = {
            name: {
                "state": state,
                "score": score if math.isfinite(score) else None,
                "rules": list(map(str, rules)),
            }
            for name, (state, score, rules) in ratings.items()
            if state in (ESTABLISHED, "suggested")
        }
        established = [name for name, rating in ratings.items() if rating.state == ESTABLISHED]
        details = {"ratings": rated}
        if not (established or self._engine.can_judge(self._findings)):
            return Diagnosis(details=details, blind_spots=["the answers decide no rule"])
        if not established:
            return Diagnosis(details=details)
        candidate = Candidate(dict.fromkeys(established, ESTABLISHED))
        return Diagnosis(True, True, Candidates.of([candidate]), details=details)

    def knowledge(self) -> list[str]:
        """The rules, as text."""
        return list(map(str, self._engine.base.rules))

    def without(self, pieces: Sequence[int]) -> Self:
        """A fresh diagnoser that lacks these rules."""
        return type(self)(self._engine.without(pieces))

    def altered(self, pieces: Sequence[int], seed: int) -> Self:
        """A fresh diagnoser in which these rules are wrong."""
        return type(self)(self._engine.altered(pieces, np.random.default_rng(seed)))
