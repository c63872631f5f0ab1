"""d3web's XML knowledge bases: basic.xml, and the files of rules and covering lists beside it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from stethos.errors import InputError, Location
from stethos.rules.cases import SEVERAL
from stethos.rules.parts import (
    THRESHOLD_NAMES,
    Arithmetic,
    Condition,
    Parts,
    Question,
    Relation,
    Rule,
    Thresholds,
)

ROOT = "KnowledgeBase"

_KINDS = {"OC": "oc", "YN": "oc", "ZC": "oc", "MC": "mc", "Num": "num"}
_COMPARISONS = {"numEqual": "=", "numLess": "<", "numLessEqual": "<=", "numGreater": ">"}
_COMPARISONS["numGreaterEqual"] = ">="
_INDICATIONS = (
    "ActionIndication",
    "ActionNextQASet",
    "ActionInstantIndication",
    "ActionClarify",
    "ActionRefine",
    "ActionRelevantIndication",
    "RepeatedIndication",
)
_DIALOG_ONLY = ("ActionContraIndication", "ActionSuppressAnswer")
_ROLES = {
    "Relations": "explaining",
    "necessaryRelations": "necessary",
    "sufficientRelations": "sufficient",
    "contradictingRelations": "contradicting",
}
_TERMINOLOGY = ("InitQuestions", "QASets", "Diagnoses", "rootQASet", "rootSolution")
# Texts, pictures and cases. Constants matter only to expressions, which are refused.
_WITHOUT_KNOWLEDGE = (
    "infoStore",
    "Properties",
    "DCMarkup",
    "Costs",
    "MMInfos",
    "imageMaps",
    "constants",
    "SeqTestCaseRepository",
    "SequentialTestCaseRepository",
)
_SETTINGS = ("defaultEstablishedThreshold", "defaultSuggestedThreshold", "minSupport")


def _name(element: Any, key: str = "name") -> str:
    return str(element.get(key, "")).strip()


def read_base(documents: Mapping[str, Any]) -> Parts:
    """The parts of a rule base, from each XML file's name and root element."""
    parts = Parts({}, {}, [], {}, [], [])
    defaults = Thresholds()
    for file, root in documents.items():
        if root.tag == ROOT:
            _terminology(root, parts, file)
        elif root.tag == "settings":
            with _reading(Location(file)):
                defaults = _settings(root, parts, file)
        elif root.tag not in _WITHOUT_KNOWLEDGE and len(root):
            parts.warnings.append(f"{file}: <{root.tag}> is not supported, and is left out")
    thresholds = {}
    for file, root in documents.items():
        if root.tag == ROOT:
            thresholds.update(_knowledge(root, parts, file, defaults))
    return parts._replace(thresholds=thresholds)


@contextmanager
def _reading(where: Location) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        cause = error.cause if isinstance(error, InputError) else "this rule is incomplete"
        raise InputError(cause, where) from error


def _settings(root: Any, parts: Parts, file: str) -> Thresholds:
    """The covering lists' default thresholds."""
    for entry in root.iterfind("psmethods/psEntry[@state='inactive']"):
        method = _name(entry, "extensionID")
        parts.warnings.append(f"{file}: {method} is switched off, and that setting is left out")
    limits = list(Thresholds())
    for algorithm in root.iter("scoreAlgorithm"):
        if _name(algorithm) != "DefaultScoreAlgorithm":
            raise InputError(f"the score algorithm {_name(algorithm)!r} is not supported")
        for setting in algorithm.iterchildren(*_SETTINGS):
            limits[_SETTINGS.index(setting.tag)] = float(setting.get("value"))
    return Thresholds(*limits)


def _knowledge(root: Any, parts: Parts, file: str, defaults: Thresholds) -> dict[str, Thresholds]:
    """Add a file's rules and covering lists, name the rest, and give the lists' thresholds."""
    thresholds = {}
    shared: dict[str, tuple[Condition, Relation]] = {}
    unread: dict[str, list[Location]] = {}
    for element in root.xpath("*[not(self::KnowledgeSlices)] | KnowledgeSlices/*"):
        where = Location(file, element.sourceline)
        with _reading(where):
            if what := _unread_kind(element):
                unread.setdefault(what, []).append(where)
            elif element.tag == "KnowledgeSlice":
                parts.rules.extend(_rules(element, parts, where))
            elif element.tag == "XCLModel":
                parts.rules.extend(_covering_list(element, shared, parts, file))
                thresholds[_name(element, "SID")] = _thresholds(element, defaults)
    for what, places in unread.items():
        count = f" ({len(places)} times)" if len(places) > 1 else ""
        parts.warnings.append(f"{places[0]}: {what} is not supported, and is left out{count}")
    return thresholds


def _unread_kind(element: Any) -> str | None:
    """What an element is, if it holds knowledge that is not read."""
    if element.tag == "KnowledgeSlice":
        if element.get("type", "RuleComplex") != "RuleComplex":
            return f"knowledge of the type {element.get('type')}"
        actions = [action.get("type") for action in element.iterchildren("Action")]
        return next((f"the action {kind}" for kind in actions if kind in _DIALOG_ONLY), None)
    is_empty = not (len(element) or element.attrib or (element.text or "").strip())
    if is_empty or element.tag in ("XCLModel", *_TERMINOLOGY, *_WITHOUT_KNOWLEDGE):
        return None
    kind = element.getparent().get("type")
    return f"<{element.tag}> of {kind}" if kind else f"<{element.tag}>"


def _covering_list(
    model: Any, shared: dict[str, tuple[Condition, Relation]], parts: Parts, file: str
) -> Iterator[Rule]:
    """d3web writes an entry that several lists have once, and `shared` keeps it by its ID."""
    for element in model.iterfind("*/relation"):
        if reference := element.get("refID"):
            condition, relation = shared[reference]
        else:
            condition = _condition(element.find("Condition"), parts)
            weight = float(element.findtext("weight", "1"))
            relation = Relation(_ROLES[element.getparent().tag], weight)
            shared[element.get("ID")] = condition, relation
        where = Location(file, element.sourceline)
        yield Rule("covering", condition, _name(model, "SID"), relation, where)


def _thresholds(model: Any, defaults: Thresholds) -> Thresholds:
    """A negative one stands for the default."""
    stated = [float(model.get(name, -1)) for name in THRESHOLD_NAMES]
    pairs = zip(stated, defaults, strict=True)
    return Thresholds(*(stated if stated >= 0 else usual for stated, usual in pairs))


def _terminology(root: Any, parts: Parts, file: str) -> None:
    for element in root.iterfind("QASets/Question"):
        if element.get("ID") and not _name(element):
            cause = "this is d3web's old format, with IDs for names; save it with a newer d3web"
            raise InputError(cause, Location(file, element.sourceline))
        kind: Any = _KINDS.get(element.get("type"))
        answers = tuple(_name(child) for child in element.iterfind("Answers/Answer"))
        if element.get("type") == "YN" and not answers:
            answers = ("Yes", "No")
        if _name(element) in parts.questions:
            cause = f"the question {_name(element)!r} is declared twice"
            raise InputError(cause, Location(file, element.sourceline))
        if kind:
            parts.questions[_name(element)] = Question(_name(element), kind, answers)
        else:
            parts.warnings.append(f"{_name(element)!r} is left out: its type is not supported")
    for element in root.iterfind("QASets/QContainer"):
        parts.groups[_name(element)] = [
            _name(child) for child in element.iterfind("Children/Child")
        ]
    parts.start.extend(_name(child) for child in root.iterfind("InitQuestions/*"))
    for element in root.iterfind("Diagnoses/Diagnosis"):
        apriori = element.findtext("infoStore/entry[@property='apriori']", "1")
        try:
            if _name(element) != root.findtext("rootSolution", "").strip():
                parts.solutions[_name(element)] = float(apriori)
        except ValueError:
            where = Location(file, element.sourceline)
            raise InputError(f"the apriori {apriori!r} is no number", where) from None


def _rules(element: Any, parts: Parts, where: Location) -> Iterator[Rule]:
    condition = _condition(element.find("Condition"), parts)
    for context in element.iterfind("Context/Condition"):
        condition = Condition("and", parts=(condition, _condition(context, parts)))
    action = element.find("Action")
    if element.find("Exception") is not None:
        raise InputError("a rule with an exception is not supported")
    kind = action.get("type")
    if kind == "ActionHeuristicPS":
        score = _name(action.find("Score"), "value")
        yield Rule("scoring", condition, _name(action.find("Diagnosis")), score, where)
    elif kind == "ActionSetValue":
        for value in action.iterfind("Values/Value"):
            for given in _values(value):
                yield Rule("abstraction", condition, _name(action.find("Question")), given, where)
    elif kind in _INDICATIONS:
        for target in action.iterfind("TargetQASets/QASet"):
            yield Rule("indication", condition, _name(target), None, where)
    else:
        raise InputError(f"the action {kind!r} is not supported")


def _values(value: Any) -> list[Arithmetic | str | float]:
    """What an abstraction rule sets: a number, a formula, or each of its choices."""
    kind = value.get("type", "").lower()
    if kind == "num":
        return [float(_name(value))]
    if choices := list(value.iterchildren("Answer", "choice")):
        return [_name(choice) for choice in choices]
    if kind != "evaluatable":
        return [_name(value)]
    given = _operand(value[0])
    return [Arithmetic("+", given, 0.0) if isinstance(given, str) else given]


def _condition(element: Any, parts: Parts) -> Condition:
    kind = element.get("type")
    subject = _name(element)
    if kind in ("and", "or", "not"):
        first, *others = (_condition(term, parts) for term in element.iterchildren("Condition"))
        return Condition(kind, parts=(first,) if kind == "not" else (first, *others))
    if not subject:
        raise InputError(f"the condition {kind!r} is not supported")
    if kind in _COMPARISONS:
        return Condition(_COMPARISONS[kind], subject, float(element.get("value")))
    value = _name(element, "value")
    if kind == "DState":
        return Condition("=", subject, value.lower())
    if kind in ("choiceYes", "choiceNo") and not value:
        yes, no = parts.questions[subject].answers
        return Condition("=", subject, yes if kind == "choiceYes" else no)
    if kind in ("equal", "choiceEqual", "choiceYes", "choiceNo"):
        tests = tuple(Condition("=", subject, choice.strip()) for choice in value.split(SEVERAL))
        return tests[0] if len(tests) == 1 else Condition("and", parts=tests)
    if kind == "numIn":
        interval = element.find("NumInterval")
        ends = interval.get("type", "")
        low = Condition(">" if "LeftOpen" in ends else ">=", subject, float(interval.get("lower")))
        high = Condition(
            "<" if "RightOpen" in ends else "<=", subject, float(interval.get("upper"))
        )
        return Condition("and", parts=(low, high))
    if kind == "known":
        return Condition("known", subject)
    raise InputError(f"the condition {kind!r} is not supported")


def _operand(element: Any) -> Arithmetic | str | float:
    kind = element.get("type")
    if kind in ("+", "-", "*", "/"):
        return Arithmetic(
            kind, _operand(element.find("arg1")[0]), _operand(element.find("arg2")[0])
        )
    if kind not in ("FormulaNumber", "QNumWrapper"):
        raise InputError(f"the formula {kind!r} is not supported")
    value = "".join(element.itertext()).strip()
    return float(value) if kind == "FormulaNumber" else value
