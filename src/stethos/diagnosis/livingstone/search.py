"""The most likely minimal sets of faults, by conflict-directed A*.

A set of faults that explains nothing yields a core: counts of faults, one of which every
explanation must reach. Sets grow only by reaching those, cheapest first. Cores stay true as steps
are added, so a later search starts from all that earlier ones found.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping

from stethos.diagnosis.livingstone.trajectories import Faults, Trajectories, Witness

Core = tuple[tuple[int, int], ...]  # faults, each with a number of times
_RANK = 1 << 16  # a fault costs a little more than its rank, so that fewer faults come first


class Search:
    def __init__(self, trajectories: Trajectories) -> None:
        self.trajectories = trajectories
        self.cores: list[Core] = []
        self._costs = [each.rank * _RANK + 1 for each in trajectories.states.faults]

    def best_first(self, known: Mapping[Faults, object]) -> Iterator[tuple[Faults, Witness | None]]:
        """Each minimal set with a witness, or with None where it is `known` to have one."""
        found: list[Counter[int]] = []
        queue: list[tuple[int, int, Faults]] = [(0, 0, ())]
        seen: set[Faults] = {()}
        while queue:
            self.trajectories.solver.deadline.check()
            bound, _, faults = heapq.heappop(queue)
            counts = Counter(faults)
            if any(all(counts[f] >= n for f, n in each.items()) for each in found):
                continue
            missed = [c for c in self.cores if all(counts.get(f, 0) < n for f, n in c)]
            if not missed:
                witness = None if faults in known else self.trajectories.find(faults)
                if witness or faults in known:
                    found.append(counts)
                    yield faults, witness
                    continue
                missed = [self._core(faults)]
                self.cores += missed
            missed.sort(key=len)
            if not missed[0]:
                return
            cost = sum(self._costs[fault] for fault in faults)
            least = cost + self._still_needed(missed)
            if least > bound:
                heapq.heappush(queue, (least, -cost, faults))
                continue
            for fault, times in missed[0]:
                more = times - counts[fault]
                child = tuple(sorted(faults + (fault,) * more))
                if child not in seen:
                    seen.add(child)
                    paid = cost + more * self._costs[fault]
                    heapq.heappush(queue, (max(bound, paid), -paid, child))

    def _still_needed(self, missed: list[Core]) -> int:
        """Cores that share no fault each cost at least their cheapest."""
        total, used = 0, set[int]()
        for core in missed:
            if used.isdisjoint(fault for fault, _ in core):
                used.update(fault for fault, _ in core)
                total += min(self._costs[fault] for fault, _ in core)
        return total

    def _core(self, faults: Faults) -> Core:
        solver = self.trajectories.solver
        used = solver.core()
        limits = self.trajectories.limits(faults)
        # A needless repeat in a core would have the search try that fault ever more often.
        repeats = [each for each in used if limits[each][1] > 1]
        firsts = [each for each in used if limits[each][1] == 1]
        repeats = solver.minimal_core(repeats, firsts) if repeats else []
        return tuple(sorted(limits[each] for each in firsts + repeats))
