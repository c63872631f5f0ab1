"""The descriptions of results that judge nothing: of `signals`, `infer`, `compile`, `simulate`."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stethos._base.document import Cell, Document, counted, listed
from stethos._base.options import option

if TYPE_CHECKING:
    from stethos.bayes.inference import Inference
    from stethos.equations.analysis import EquationsVerification
    from stethos.evaluation.simulate import Simulation
    from stethos.learning import Learned
    from stethos.targets.compilation import Compilation
    from stethos.trace.summary import Inventory

_NEEDS = {
    "instructions": "instructions      {:,}",
    "faults": "open faults       up to {:,}",
    "spare": "hypotheses        {:,}",
    "memory_bytes": "memory            {:,} bytes",
    "worst_step_operations": "worst step        {:,} operations",
    "worst_step_cycles": "worst step        {:,} cycles",
    "memory_bits": "memory            {:,} bits",
    "longest_delay": "longest delay     {:,} steps",
    "computed_in_c": "computed in C     {:,} of the inputs; see host/ and feed.c",
    "input_limit": "a float input     below {:,} in size",
    "input_error": "its error         at most {:.3g}; sums, rates and means add none",
    "posterior_error": "a posterior's     at most {:.3g}",
}


def describe_inventory(inventory: "Inventory") -> Document:
    """Each signal's rate and range, or what was exported."""
    if inventory.path is not None:
        return Document("Signals", f"Wrote {inventory.rows:,} rows to {inventory.path}")
    rows = [["" if cell is None else cell for cell in signal] for signal in inventory.signals]
    document = Document("Signals")
    if inventory.exit_status:
        document.answer("Not decided: the log has no samples.")
    document.table(["signal", "samples", "Hz", "lowest", "highest", ""], rows)
    return document


def describe_inference(inference: "Inference") -> Document:
    """Each state's posterior, and the probability of the evidence."""
    best = inference.explanation
    rows: list[list[Cell]] = []
    for node, states in inference.posteriors.items():
        for i, (state, probability) in enumerate(states.items()):
            note = "in the explanation" if best and best.states[node] == state else ""
            rows.append(["" if i else node, state, probability, note])
    document = Document("Posteriors")
    document.table(["node", "state", "probability", ""], rows)
    if inference.has_evidence:
        document.text(f"The evidence has probability {inference.evidence_probability:.6g}")
    if best:
        document.text(f"The most probable explanation has probability {best.probability:.6g}")
    return document


def describe_equations(analysis: "EquationsVerification") -> Document:
    """What the structure of some equations allows."""
    detectable = len(analysis.faults) - len(analysis.undetectable)
    headline = f"{detectable} of {counted(len(analysis.faults), 'fault')} can be detected."
    document = Document("Equations", headline)
    sets = analysis.redundant_sets
    amount = "redundant sets were not counted" if sets is None else counted(sets, "minimal set")
    document.text(f"Equations to spare: {analysis.redundancy} ({amount})")
    if analysis.undetectable:
        document.text(f"Cannot be detected: {', '.join(analysis.undetectable)}")
    for group in analysis.groups:
        document.text(f"Cannot be told apart: {', '.join(group)}")
    if detectable > 1 and not analysis.groups:
        document.text("Each can be told from the others.")
    for unknown, place in analysis.underdetermined.items():
        document.text(f"The equations do not determine {unknown} ({place}).")
    if analysis.sensors:
        document.text(f"To detect and tell apart more, also measure {listed(analysis.sensors)}.")
    return document


def describe_compilation(compilation: "Compilation") -> Document:
    """What was written, and what it needs."""
    needs = compilation.needs
    lines = [line.format(needs[key]) for key, line in _NEEDS.items() if needs.get(key)]
    for name, used in needs.get("uses", {}).items():
        lines.append(f"{name:<18}{used:,} of {needs['capacities'][name]:,}")
    document = Document("Compilation", f"Wrote {compilation.path}")
    document.code("\n".join(lines))
    return document


def describe_simulation(simulation: "Simulation") -> Document:
    """Each scenario's file, with its faults."""
    from stethos.system.describer import time_text

    if simulation.loop:
        return _describe_loop(simulation)
    rows = []
    for path, faults in simulation.scenarios.items():
        injected = [
            " ".join(dict.fromkeys([fault.component, fault.mode]))
            + f" at {time_text(fault.time, simulation.time_unit)}"
            for fault in faults
        ]
        rows.append([path, ", ".join(injected) or "none"])
    document = Document("Simulation")
    document.table(["scenario", "faults"], rows)
    if simulation.telemetry:
        document.text("Beside each is its telemetry, as a .csv. JSON gives its faults' seconds.")
    document.text(f"The catalog is {simulation.catalog}.")
    return document


def _describe_loop(simulation: "Simulation") -> Document:
    """How often the loop did its job, and the runs in which it did not."""
    from stethos.evaluation.loop import summary

    keep = option("keep")
    headline = (
        "In {runs} runs, the goal was regained in {regained} of the {recoverable} that had a plan. "
        "The loop broke {keep} in {keep_broken}, a fault broke it beyond help in "
        "{keep_lost_to_fault}, and {false_alarm} had a false alarm."
    )
    document = Document("Closed loop", headline.format(keep=keep, **summary(simulation.loop)))
    rows = []
    for path, run in simulation.loop.items():
        troubles = {
            "false alarm": run.false_alarm,
            "goal missed": run.recoverable and not run.regained,
            "no plan exists": not run.recoverable,
            f"the loop broke {keep}": run.keep_broken,
            f"the fault broke {keep}": run.keep_lost_to_fault,
        }
        faults = ", ".join(f"{fault.component} {fault.mode}" for fault in run.faults) or "none"
        if any(troubles.values()):
            rows.append([path, faults, ", ".join(name for name in troubles if troubles[name])])
    if rows:
        document.table(["log", "fault", "outcome"], rows)
    return document


# The description of what `learn` made, and of how it did on data that it had not seen.

MAX_REASONS = 12


def describe_learned(learned: "Learned") -> Document:
    """What was written, from how much, and what was left out."""
    counts = [_counted(n, noun) for noun, n in learned.counts.items() if n]
    document = Document("Learning", f"Wrote {learned.path}: {', '.join(counts)}")
    facts = learned.facts
    if "quiet_steps" in facts:
        hours = f", or {facts['quiet_seconds'] / 3600:,.1f} h" if facts["quiet_seconds"] else ""
        document.text(
            f"The limits are for one false incident in {facts['quiet_steps']:,} steps{hours}."
        )
    if facts.get("parameters"):
        document.table(["parameter", "value"], [list(x) for x in facts["parameters"].items()])
    if facts.get("smallest"):
        document.table(["fault", "shows from about"], [list(x) for x in facts["smallest"].items()])
    if facts.get("used_inputs"):
        document.text(f"Inputs, which are not judged: {listed(facts['used_inputs'])}")
    if facts.get("drifting"):
        document.text(
            f"Drifting, so given wide limits on their levels: {listed(facts['drifting'])}"
        )
    if "horizon" in facts:
        _life(document, facts)
    if facts.get("left_out"):
        _left_out(document, facts["left_out"])
    if "confusion" in facts:
        _confusion(document, facts)
    if facts.get("accuracy") is not None:
        document.text(f"Accuracy on held-out {facts['held_out']}: {facts['accuracy']:.1%}")
    return document


def _counted(count: int, plural: str) -> str:
    singular = re.sub("ies$", "y", plural).removesuffix("s")
    return f"{count:,} {singular if count == 1 else plural}"


def _life(document: Document, facts: Mapping[str, Any]) -> None:
    if facts["used"]:
        document.text(f"Wear shows in {listed(facts['used'])}.")
    document.text(f'Beyond {facts["horizon"]:g}, the answer is "more than {facts["horizon"]:g}".')
    document.heading("On units that it had not seen")
    rows: list[list[Cell]] = [
        [
            f"{row['from']:g}",
            *(float(f"{row[key]:.3g}") for key in ("rmse", "rmse_by_age", "width")),
            f"{row['coverage']:.0%}",
        ]
        for row in facts["errors"]
    ]
    document.table(["life left, from", "error", "by age alone", "interval", "it holds"], rows)


def _left_out(document: Document, left_out: Mapping[str, str]) -> None:
    by_reason: dict[str, list[str]] = {}
    for column, reason in left_out.items():
        by_reason.setdefault(reason, []).append(column)
    rows = sorted(by_reason.items(), key=lambda pair: -len(pair[1]))
    document.table(
        ["left out, since it", ""], [[why, listed(names)] for why, names in rows[:MAX_REASONS]]
    )
    if rows[MAX_REASONS:]:
        document.text("JSON lists the rest.")


def _confusion(document: Document, facts: Mapping[str, Any]) -> None:
    document.heading(f"Confusion matrix: each fault's rows in held-out {facts['held_out']}")
    confusion = facts["confusion"]
    answers = list(next(iter(confusion.values())))
    rows: list[list[Cell]] = [[name, *row.values()] for name, row in confusion.items()]
    document.table(["fault \\ taken for", *answers], rows)
