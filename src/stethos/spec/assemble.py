"""The last pass: instructions, outputs and the names for explanations, as one `Program`."""

from stethos.runtime.program import Program, Requirement, Shown, Subformula
from stethos.spec.check import Checker
from stethos.spec.lower import Lowering
from stethos.spec.size import sized
from stethos.spec.terms import Term, logic, reachable

MAX_SHOWN = 8


def assemble(checker: Checker, source: str) -> Program:
    checked = list(checker.requirements.values())
    outputs = [each.term for each in checked]
    terms = reachable(outputs)
    premises = _premises(terms)

    def output(term: Term) -> int:
        outputs.append(term)
        return len(outputs) - 1

    extras = []
    for each in checked:
        premise, parts = premises.get(each.term.serial), each.term.args
        contract = (output(parts[0]), output(logic("and", *parts))) if each.is_contract else ()
        extras.append((output(premise) if premise else None, contract))
    lowering = Lowering(outputs)
    subformulas, places = _subformulas(checker, terms, lowering)
    return Program(
        source=source,
        instructions=sized(lowering.instructions),
        outputs=tuple(lowering[term] for term in outputs),
        inputs=tuple(lowering.inputs),
        requirements=tuple(
            Requirement(each.name, each.number, each.text, each.line, places[each.term.serial], *x)
            for each, x in zip(checked, extras, strict=True)
        ),
        subformulas=tuple(subformulas),
        strings=tuple(lowering.strings),
        period=checker.scope.period,
        declared_inputs=checker.input_count,
    )


def _premises(terms: list[Term]) -> dict[int, Term]:
    """For each formula that asks nothing until something happens, that something."""
    premises: dict[int, Term] = {}
    for term in terms:
        inner = [premises[arg.serial] for arg in term.args if arg.serial in premises]
        if term.op == "implies":
            premise, nested = term.args[0], premises.get(term.args[1].serial)
            is_same_step = nested and term.args[1].op == "implies"
            premises[term.serial] = logic("and", premise, inner[-1]) if is_same_step else premise
        elif term.op in ("G", "H", "and") and inner and len(inner) == len(term.args):
            premises[term.serial] = logic("or", *inner)
    return premises


def _subformulas(
    checker: Checker, terms: list[Term], lowering: Lowering
) -> tuple[list[Subformula], dict[int, int]]:
    subformulas: list[Subformula] = []
    places: dict[int, int] = {}
    shown: dict[int, tuple[Shown, ...]] = {}
    for term in terms:
        values = [value for arg in term.args for value in shown[arg.serial]]
        if term.text and (term.type != "bool" or term.op == "INPUT"):
            members = tuple(checker.scope.enums.get(term.enum, {}).items())
            kind = "float" if term.type == "duration" else term.type
            values.insert(0, Shown(term.text, lowering[term] // 2, kind, members))
        by_node = {value.node: value for value in reversed(values)}
        nodes = list(dict.fromkeys(value.node for value in values))[:MAX_SHOWN]
        shown[term.serial] = tuple(by_node[node] for node in nodes)
        if term.text and term.type == "bool" and term.op != "INPUT":
            parts = () if term.op == "atom" else tuple(places[arg.serial] for arg in term.args)
            places[term.serial] = len(subformulas)
            subformulas.append(
                Subformula(
                    term.op, term.text, lowering[term], parts, term.window, shown[term.serial]
                )
            )
    return subformulas, places
