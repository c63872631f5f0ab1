"""The slow twin of both monitor engines: temporal logic, written from its definition.

A formula is a signal's name, or (operator, operands...) with (low, high) last for a temporal
one. Verdicts are 0, 1 and 2 for false, unknown and true, so "and" is min and "or" is max.
"""

import math

import numpy as np

F, U, T = 0, 1, 2
UNARY = ["F", "G", "O", "H"]
BINARY = ["U", "R", "S", "T", "W", "until"]
CONNECTIVES = ["&&", "||", "->", "<->", "xor"]


def evaluate(formula, trace, end):
    if isinstance(formula, str):
        constants = {"true": T, "false": F}
        length = len(next(iter(trace.values())))
        return [constants[formula]] * length if formula in constants else list(trace[formula])
    op, *rest = formula
    window = rest.pop() if op in UNARY + BINARY else None
    return apply(op, [evaluate(operand, trace, end) for operand in rest], window, end)


def apply(op, operands, window, end):
    n, p, q = len(operands[0]), operands[0], operands[-1]
    if op == "!":
        return [T - v for v in p]
    if op in CONNECTIVES:
        return [connect(op, a, b) for a, b in zip(p, q, strict=True)]
    if dual := {"G": "F", "H": "O", "R": "U", "T": "S"}.get(op):
        negated = [[T - v for v in operand] for operand in operands]
        return [T - v for v in apply(dual, negated, window, end)]
    if op == "W":
        until, always = apply("U", operands, window, end), apply("G", [p], window, end)
        return list(map(max, until, always))
    low, high = window
    p = [T] * n if op in ("F", "O") else p
    verdicts = []
    for i in range(n):
        if op in ("O", "S"):
            steps = range(i - low, max(0, i - high) - 1, -1)
        else:
            last = min(i + high, n - 1 if end == "finite" else max(n, i + low))
            steps = range(i + low, last + 1)
        so_far = min(p[i : i + low], default=T) if op == "until" else T
        verdict = F
        for j in steps:
            verdict = max(verdict, min(so_far, q[j] if j < n else U))
            so_far = min(so_far, p[j] if j < n else U)
        verdicts.append(verdict)
    return verdicts


def connect(op, a, b):
    same = max(min(a, b), min(T - a, T - b))
    return {"&&": min(a, b), "||": max(a, b), "->": max(T - a, b), "<->": same, "xor": T - same}[op]


def text(formula):
    if isinstance(formula, str):
        return formula
    op, *rest = formula
    if op in UNARY + BINARY:
        op += "[{},{}]".format(*rest.pop())
    parts = [f"({text(operand)})" for operand in rest]
    return f"{op} {parts[0]}" if len(parts) == 1 else f"{parts[0]} {op} {parts[1]}"


def random_formula(rng, depth, bounds):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(["p", "q", "r"] * 5 + ["true", "false"])
    op = rng.choice(["!", *CONNECTIVES, *UNARY, *UNARY, *BINARY])
    operands = [
        random_formula(rng, depth - 1, bounds) for _ in range(1 + (op not in ["!", *UNARY]))
    ]
    if op in ["!", *CONNECTIVES]:
        return (op, *operands)
    low = rng.choice([0, rng.choice(bounds)])
    return (op, *operands, (low, low + rng.choice(bounds)))


def random_trace(rng, steps, unknown):
    trace = {}
    for name in "pqr":
        change, bias, value = rng.choice([0.02, 0.2, 1]), rng.choice([0.05, 0.5, 0.95]), T
        trace[name] = []
        for _ in range(steps):
            if rng.random() < change:
                value = U if rng.random() < unknown else T if rng.random() < bias else F
            trace[name].append(value)
    return trace


def specification(formulas):
    return "INPUT p, q, r: bool; SPEC " + " ".join(f"{text(each)};" for each in formulas)


def samples(trace):
    return {name: np.array([0, math.nan, 1])[values] for name, values in trace.items()}
