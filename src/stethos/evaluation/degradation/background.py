"""What an engineer knows about how inputs really go wrong."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos._base.files import PathLike, read_text
from stethos.errors import InputError, Location, suggest
from stethos.system.scenario import NOTHING

AMBIVALENCE = 3.0  # how much more readily an ambivalent input is chosen


class Background(NamedTuple):
    """Which inputs are easily mistaken, which never are, and which answers are alike."""

    ambivalent: Collection[str] = ()
    protected: Collection[str] = ()
    similar: Mapping[str, Sequence[Sequence[str]]] = NOTHING  # for an input, groups of answers

    @classmethod
    def from_file(cls, path: PathLike) -> "Background":
        """From a TOML file with the same keys."""
        where = Location(str(path))
        try:
            table = tomllib.loads(read_text(path, 1 << 20))
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not TOML: {error}", where) from error
        for key in table.keys() - set(cls._fields):
            raise InputError(f"unknown key {key!r}{suggest(key, cls._fields)}", where)
        background = cls(**table)
        groups = background.similar.values() if isinstance(background.similar, dict) else [None]
        lists = [
            *background[:2],
            *(g for group in groups for g in (group if isinstance(group, list) else [None])),
        ]
        if not all(
            isinstance(names, list | tuple) and all(isinstance(x, str) for x in names)
            for names in lists
        ):
            raise InputError("give lists of names, and under [similar] lists of such lists", where)
        return background

    def weights(self, answers: Mapping[str, Sequence[str]]) -> NDArray[np.float64]:
        """How readily each input is chosen, given each one's possible answers."""
        for name in (*self.ambivalent, *self.protected, *self.similar):
            if name not in answers:
                raise InputError(
                    f"the background names an unknown input {name!r}{suggest(name, answers)}"
                )
        for name, groups in self.similar.items():
            for other in {answer for group in groups for answer in group} - set(answers[name]):
                raise InputError(f"{name!r} has no answer {other!r}{suggest(other, answers[name])}")
        usual = [AMBIVALENCE if name in self.ambivalent else 1.0 for name in answers]
        return np.where([name in self.protected for name in answers], 0.0, usual)

    def mistakes(self, name: str, answer: str, answers: Sequence[str]) -> list[str]:
        """The answers that may be given in place of this one."""
        near = [other for group in self.similar.get(name, ()) if answer in group for other in group]
        return [other for other in dict.fromkeys(near or answers) if other != answer] or [answer]


def chosen(
    weights: NDArray[np.float64], level: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """In each column, that share of the entries whose weight is above 0, rounded at random.

    With the same seed, a higher level takes what a lower one took, and more.
    """
    with np.errstate(divide="ignore"):
        keys = rng.exponential(size=weights.shape) / weights
    counts = np.floor(level * (weights > 0).sum(axis=0) + rng.random(weights.shape[1:]))
    return np.asarray((keys.argsort(axis=0).argsort(axis=0) < counts) & (weights > 0))
