"""Rule bases from cases: diagnostic scores, and a decision tree to compare them with."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from stethos.errors import InputError
from stethos.rules.base import RuleBase
from stethos.rules.cases import Answers, Case, encode, questions_of
from stethos.rules.parts import (
    CATEGORIES,
    MAX_NESTING,
    THRESHOLDS,
    Condition,
    Parts,
    Question,
    Rule,
)

# Chi-squared with one degree of freedom, at 5%.
_SIGNIFICANT = 3.84
_RANGES = 4  # into which a numeric question is cut
_WEIGHABLE = [name for name in CATEGORIES if name[1] != "7"]


def _prepared(cases: Sequence[Case]) -> tuple[dict[str, Question], Answers, list[str], Any]:
    solutions = sorted({name for case in cases for name in case.solutions})
    questions = questions_of(list(cases))
    if not (solutions and questions):
        raise InputError("the cases need findings and solutions to learn from")
    labels = np.array([[name in case.solutions for case in cases] for name in solutions])
    return questions, encode(questions, [case.findings for case in cases]), solutions, labels


def _splits(question: Question, row: Any) -> list[list[tuple[Condition, Any]]]:
    """Each choice of a multiple-choice question splits the cases on its own."""
    if question.kind != "mc":
        return [_findings(question, row)]
    splits = []
    for bit, choice in enumerate(question.answers):
        test = Condition("=", question.name, choice)
        is_chosen = row // 2**bit % 2
        splits.append([(test, is_chosen == 1), (Condition("not", parts=(test,)), is_chosen == 0)])
    return splits


def _findings(question: Question, row: Any) -> list[tuple[Condition, Any]]:
    """Conditions of which exactly one holds for any answer, and the cases in which each does."""
    name = question.name
    if question.kind != "num":
        return [
            (Condition("=", name, answer), row == i) for i, answer in enumerate(question.answers)
        ]
    edges = np.unique(
        np.nanquantile(row, np.arange(1, _RANGES) / _RANGES, method="higher")
    ).tolist()
    findings = [(Condition("<", name, edges[0]), row < edges[0])]
    for low, high in pairwise(edges):
        ends = Condition(">=", name, low), Condition("<", name, high)
        findings.append((Condition("and", parts=ends), (row >= low) & (row < high)))
    return [*findings, (Condition(">=", name, edges[-1]), row >= edges[-1])]


def learn_scores(cases: Sequence[Case], most_rules: int | None = None) -> RuleBase:
    """A rule for each finding that bears significantly on a solution, at most `most_rules` each."""
    return scores_from(*_prepared(cases), most_rules)


def scores_from(
    questions: Mapping[str, Question],
    answers: Answers,
    solutions: Sequence[str],
    labels: Any,
    most_rules: int | None,
) -> RuleBase:
    """A rule's category follows its finding's log likelihood ratio. Each solution's apriori then
    puts the threshold where it best separates that solution's cases from the others."""
    findings = [
        (*finding, ~np.isnan(row))
        for question, row in zip(questions.values(), answers, strict=True)
        for split in _splits(question, row)
        for finding in split
    ]
    holds, known = (np.array([finding[k] for finding in findings], np.float32) for k in (1, 2))
    truths = labels.astype(np.float32)
    hits = truths @ holds.T
    asked = truths @ known.T
    other_hits = holds.sum(axis=1) - hits
    other_asked = known.sum(axis=1) - asked
    # Smoothing draws both shares to the overall one, so a few cases say little.
    overall = (holds.sum(axis=1) + 0.5) / (known.sum(axis=1) + 1)
    inside = (hits + overall) / (asked + 1)
    outside = (other_hits + overall) / (other_asked + 1)
    variance = overall * (1 - overall) * (1 / (asked + 1e-9) + 1 / (other_asked + 1e-9))
    evidence = (inside - outside) ** 2 / variance
    ladder = np.array([CATEGORIES[name] for name in _WEIGHABLE])
    parts = Parts(dict(questions), {}, [], {}, [], [])
    for s, solution in enumerate(solutions):
        chosen = np.argsort(-evidence[s])[
            : min((evidence[s] > _SIGNIFICANT).sum(), most_rules or len(findings))
        ]
        ratios = 5 * np.log(inside[s, chosen] / outside[s, chosen])
        chosen = chosen[abs(ratios) >= 1]
        ratios = ratios[abs(ratios) >= 1]
        picks = abs(ratios[:, None] - ladder).argmin(axis=1)
        parts.rules.extend(
            Rule("scoring", findings[f][0], solution, _WEIGHABLE[k])
            for f, k in zip(chosen, picks, strict=True)
        )
        threshold = _best_threshold(ladder[picks] @ holds[chosen], labels[s])
        parts.solutions[solution] = float(f"{THRESHOLDS[-1] / threshold:.4g}")
    return RuleBase(parts, "the learned scores")


def _best_threshold(sums: Any, is_own: Any) -> float:
    """Midway between two sums, where the F-measure on the training cases is highest."""
    order = np.argsort(-sums, kind="stable")
    ranked = np.append(sums[order], -np.inf)
    f_measure = np.cumsum(is_own[order]) / (np.arange(1, len(sums) + 1) + is_own.sum())
    best = int(np.argmax(np.where((ranked[:-1] > ranked[1:]) & (ranked[:-1] > 0), f_measure, -1)))
    return float(max(1.0, (ranked[best] + max(0.0, ranked[best + 1])) / 2))


def learn_tree(cases: Sequence[Case]) -> RuleBase:
    """A decision tree by information gain, as one categorical rule a leaf.

    Like a dialog, it gives no answer where a question on its path is unanswered."""
    questions, answers, solutions, labels = _prepared(cases)
    splits = [
        split
        for question, row in zip(questions.values(), answers, strict=True)
        for split in _splits(question, row)
    ]
    parts = Parts(questions, dict.fromkeys(solutions, 1.0), [], {}, [], [])

    def disorder(among: Any) -> float:
        counts = labels[:, among].sum(axis=1)
        return float(-(counts * np.log(np.maximum(counts, 1) / max(1, counts.sum()))).sum())

    def gain(split: list[tuple[Condition, Any]], among: Any) -> float:
        answered = among & np.any([holds for _, holds in split], axis=0)
        return disorder(answered) - sum(disorder(among & holds) for _, holds in split)

    waiting: list[tuple[tuple[Condition, ...], Any, int]] = [((), labels.any(axis=0), 0)]
    while waiting:
        path, among, inherited = waiting.pop()
        likeliest = int(labels[:, among].sum(axis=1).argmax()) if among.any() else inherited
        best = max(splits, key=lambda split: gain(split, among)) if disorder(among) else None
        if best and gain(best, among) > 1e-9 and len(path) < MAX_NESTING:
            waiting += [((*path, test), among & holds, likeliest) for test, holds in best]
        elif path:
            parts.rules.append(
                Rule("scoring", Condition("and", parts=path), solutions[likeliest], "P7")
            )
    return RuleBase(parts, "the learned tree")
