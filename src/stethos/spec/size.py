"""The fourth pass: how many runs each queue of the streaming engine must hold.

A reader with two operands can wait for the slower one, while the other gains a run a step.
A reader with one operand empties the queue on every step, and needs room for one burst only.
"""

from typing import NamedTuple

from stethos.runtime.program import TRUE, UNBOUNDED, Instruction, lagging, lookaheads, node_of

# A reader keeps its place on the last run that it took, and the latest step adds one.
_SLACK = 2
# An until or since turns one run of its operand into at most this many.
_RUNS_PER_RUN = 3
_BATTERY_HYPOTHESES = 48  # as in core/battery.c


class Flow(NamedTuple):
    lags: bool
    burst: int  # the most runs that it decides in one step


def flows(instructions: tuple[Instruction, ...]) -> list[Flow]:
    result: list[Flow] = []
    late = lagging(instructions)
    for at, ahead in enumerate(lookaheads(instructions)):
        instruction = instructions[at]
        lags = at in late
        burst = ahead + 1
        if lags and _drains(instruction):
            burst = min(burst, _RUNS_PER_RUN * result[instruction.operand_nodes[-1]].burst + _SLACK)
        result.append(Flow(lags, burst))
    return result


def _drains(instruction: Instruction) -> bool:
    has_one_operand = instruction.op in ("UNTIL", "SINCE") and instruction.operands[0] == TRUE
    return has_one_operand or instruction.op == "NEXT"


def sized(instructions: tuple[Instruction, ...]) -> tuple[Instruction, ...]:
    """The instructions with their capacities, or as they are where no queue could be enough."""
    ahead, flow = lookaheads(instructions), flows(instructions)
    needs = [burst + _SLACK if lags else 0 for lags, burst in flow]
    for instruction, (lags, _) in zip(instructions, flow, strict=True):
        nodes = instruction.operand_nodes
        looks_back = instruction.bound if instruction.op in ("BEFORE", "NUMBER") else 0
        if not (nodes and (lags or looks_back)):
            continue
        if instruction.op == "UNTIL" and not any(flow[node].lags for node in nodes):
            continue  # it takes their verdicts as they are made
        wait = looks_back + max(ahead[node] for node in nodes) + 1
        for node in nodes:
            runs = flow[node].burst if _drains(instruction) or node == TRUE else wait
            needs[node] = max(needs[node], runs + _SLACK)
    if max(ahead + needs) >= UNBOUNDED:
        return instructions
    pairs = zip(instructions, needs, strict=True)
    return tuple(instruction._replace(capacity=need) for instruction, need in pairs)


def worst_step(instructions: tuple[Instruction, ...]) -> int:
    """A bound on one step's work: an operation for each instruction, for each run that it can
    find queued, and for each turn of a block's loops."""
    total = 0
    for instruction, (lags, _) in zip(instructions, flows(instructions), strict=True):
        op, operands, bound, parameters, _ = instruction
        total += 1 + lags * sum(instructions[node_of(operand)].capacity for operand in operands)
        if op in ("MOVING", "DEVIATION", "BAND_POWER"):
            total += bound + (int(parameters[1]) if op == "BAND_POWER" else 0)
        elif op == "ACCEPTED":
            total += int(parameters[0])
        elif op == "MEDIAN":
            total += 2 * bound
        elif op == "BATTERY":
            total += _BATTERY_HYPOTHESES * (2 + bound.bit_length())
        elif op == "PRODUCT":
            total += len(parameters)
        elif op == "HEALTH":  # up, then up and down on logarithms
            total += 4 * int(sum(parameters[:3]))
    return total
