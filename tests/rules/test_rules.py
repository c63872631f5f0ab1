import operator
import random

import numpy as np
import pytest

from stethos import InputError, RuleBase
from stethos.evaluation.degradation import Background, RuleTrials, compare, run_study
from stethos.evaluation.degradation.background import chosen
from stethos.evaluation.degradation.of_rules import analyse
from stethos.rules import Engine, learn_scores, learn_tree, read_cases
from stethos.rules.parts import CATEGORIES, Condition, Parts, Question, Rule

QUESTIONS = [
    Question("a", "oc", ("x", "y", "z")),
    Question("m", "mc", ("x", "y")),
    Question("n", "num"),
]
COMPARE = {"=": operator.eq, "<": operator.lt, ">=": operator.ge}


@pytest.fixture(scope="module")
def pump(examples):
    return RuleBase.from_file(examples / "rules/pump.rules")


@pytest.fixture(scope="module")
def plants(data):
    folder = data / "rules/d3web/pflanzen"
    return RuleBase.from_file(folder / "kb"), read_cases(folder / "pflanzen_cases_small.xml")


def holds(condition, findings):
    """The slow twin: True, False, or None for unknown."""
    parts = [holds(part, findings) for part in condition.parts]
    if condition.op == "not":
        return None if parts[0] is None else not parts[0]
    if parts:
        decisive = condition.op == "or"
        return decisive if decisive in parts else None if None in parts else not decisive
    if (answer := findings.get(condition.subject)) is None:
        return None
    if condition.subject == "n":
        return COMPARE[condition.op](float(answer), condition.value)
    return condition.value in answer.split("|")


def random_condition(rng, depth):
    if depth and rng.random() < 0.7:
        op = rng.choice(["and", "or", "not"])
        return Condition(
            op, parts=tuple(random_condition(rng, depth - 1) for _ in range(1 + (op != "not")))
        )
    name, _, answers = rng.choice(QUESTIONS)
    return (
        Condition("=", name, rng.choice(answers))
        if answers
        else Condition(rng.choice(list(COMPARE)), name, 1.0)
    )


@pytest.mark.parametrize("seed", range(30))
def test_random_bases_score_by_the_definition_and_survive_saving(tmp_path, seed):
    rng = random.Random(seed)
    solutions = {"plain": 1.0, "Often (seen)": 1.5, "rare": -5.0}
    rules = [
        Rule(
            "scoring",
            random_condition(rng, 3),
            rng.choice(list(solutions)),
            rng.choice(list(CATEGORIES)),
        )
        for _ in range(15)
    ]
    RuleBase(Parts({q.name: q for q in QUESTIONS}, solutions, rules, {}, [], [])).save(
        tmp_path / "r.rules"
    )
    engine = Engine(RuleBase.from_file(tmp_path / "r.rules"))
    for _ in range(15):
        options = {"a": ["x", "y", "z"], "m": ["x", "y", "x|y"], "n": ["0", "1", "2"]}
        findings = {k: rng.choice(v) for k, v in options.items() if rng.random() < 0.75}
        for name, rating in engine.rate(findings).items():
            fired = [
                rule for rule in rules if rule.target == name and holds(rule.condition, findings)
            ]
            total, apriori = sum(CATEGORIES[rule.value] for rule in fired), solutions[name]
            score = total * apriori if apriori > 0 else total + apriori
            state = ["excluded", "unclear", "suggested", "established"][
                (score >= -41) + (score >= 10) + (score >= 42)
            ]
            assert (rating.state, rating.score) == (state, score)
            assert [rule[:4] for rule in rating.rules] == [rule[:4] for rule in fired]


def test_abstractions_chain_and_a_dialog_asks_only_what_is_indicated(pump):
    findings = {"Flow": 6, "Rated flow": 10, "Strainer": "clogged"}
    assert Engine(pump, dialog=True).rate(findings)["Cavitation"].score == 60
    del findings["Flow"]
    assert [
        Engine(pump, dialog).rate(findings)["Cavitation"].score for dialog in (False, True)
    ] == [40, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "IF Floor = wet",
            "IF Flor = wet",
            r"pump.rules:\d+: unknown question 'Flor'; did you mean 'Floor'",
        ),
        ("Floor = wet", "Floor = damp", "'Floor' has no answer = 'damp'"),
        ("= P5", "= P9", "no score"),
        (
            "(Flow / Rated flow)",
            "(Flow share / Rated flow)",
            r":\d+: these are derived from each other",
        ),
        ("IF Floor = wet THEN", "IF (Floor = wet THEN", "cannot be read"),
        ("IF Floor = wet THEN", "if Floor = wet then", "in capitals"),
        ("IF Floor = wet", "IF " + "NOT " * 500 + "Floor = wet", "nested more than"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_rules_are_named_with_their_place(examples, write, old, new, message):
    with pytest.raises(InputError, match=message):
        RuleBase.from_file(
            write("pump.rules", (examples / "rules/pump.rules").read_text().replace(old, new))
        )


def test_all_stored_ratings_of_the_plant_base(plants):
    base, cases = plants
    engine = Engine(base)
    pairs = [
        (r.state, c.ratings.get(name, "unclear"))
        for c in cases
        for name, r in engine.rate(c.findings).items()
    ]
    assert len(pairs) == 8928
    assert all(ours == stored for ours, stored in pairs)
    analysis = analyse(base, cases)
    assert analysis.weighted_nor.mean == pytest.approx(72.4, abs=0.05)
    assert analysis.rule_types["indication"] == 19


@pytest.mark.parametrize(
    ("rules", "suite"),
    [("d3web/car/kb", "d3web/car/car_cases.xml"), ("knowwe_car", "knowwe_car/TestCases.txt")],
)
def test_the_car_cases(data, rules, suite):
    engine = Engine(RuleBase.from_file(data / "rules" / rules))
    for case in read_cases(data / "rules" / suite, engine.base.questions):
        for step in (*case.earlier, case):
            ratings = engine.rate(step.findings)
            assert {name: ratings[name].state for name in step.ratings} == step.ratings, step


def test_deleting_inputs_gives_the_known_curve(plants):
    study = run_study(
        RuleTrials(*plants), "delete-inputs", [0, 0.1, 0.2, 0.3, 0.5, 0.7], repeats=20
    )
    known = {
        "recall": [1, 0.92, 0.85, 0.76, 0.48, 0.07],
        "precision": [1, 0.94, 0.91, 0.88, 0.82, 0.87],
        "no_answer": [0, 0.01, 0.01, 0.06, 0.28, 0.87],
    }
    for metric, curve in known.items():
        for level, expected in zip(study.levels, curve, strict=True):
            # Those are means of three repeats, given to two digits.
            allowed = 3 * level.values(metric).std() / np.sqrt(3) + 0.006
            assert level.mean(metric) == pytest.approx(expected, abs=allowed), (metric, level.level)
    assert study.is_monotonic


def test_a_share_is_chosen_by_weight_and_never_from_the_protected():
    weights = np.repeat([[3.0], [1.0], [1.0], [1.0], [0.0]], 4000, axis=1)
    low, high = (chosen(weights, level, np.random.default_rng(0)) for level in (0.25, 0.6))
    assert low.mean(axis=1) == pytest.approx([0.5, 1 / 6, 1 / 6, 1 / 6, 0], abs=0.03)
    assert high.sum(axis=0).mean() == pytest.approx(2.4, abs=0.03)
    assert not (low & ~high).any()


@pytest.mark.parametrize(
    "test", ["delete-inputs", "change-inputs", "delete-knowledge", "change-knowledge"]
)
def test_the_command_is_seeded_and_each_test_does_harm(cli, examples, tmp_path, test):
    words = [
        "degrade",
        examples / "rules/pump.rules",
        examples / "rules/cases.csv",
        "--test",
        test,
        "--json",
    ]
    words += ["--levels", "0,0.6", "--report", tmp_path / "r.html"]
    first, again, other = (cli(*words, "--seed", seed).json for seed in (1, 1, 2))
    assert first == again != other
    assert [first["levels"][0][key] for key in ("precision", "recall", "no_answer")] == [1, 1, 0]
    assert first["levels"][1]["recall"] < 0.9
    assert "what matters most" in (tmp_path / "r.html").read_text()


def test_background_floor_and_unreadable_cases(pump, examples, write):
    table = (
        (examples / "rules/cases.csv").read_text().replace(",", ";").replace("7.5", "7,5").upper()
    )
    cases = read_cases(
        write("c.csv", (examples / "rules/cases.csv").read_text() + "x,hum,,,,,,Cavitation\n"),
        pump.questions,
    )
    assert (
        read_cases(write("d.csv", f"Pumps\n\n{table}"), pump.questions)[1].findings["Flow"] == "7,5"
    )
    trials = RuleTrials(pump, cases)
    assert trials.rejected == [
        "x: 'Noise' has no answer 'hum'; it has none, rattling, grinding, whining"
    ]
    assert run_study(trials, "delete-inputs", [0, 0.8, 0.9], floor=0.5).stopped_at == 0.8
    rest = set(pump.questions) - {"Casing"}
    similar = Background(protected=rest, similar={"Casing": [["cool"], ["warm", "hot"]]})
    qualities = [
        RuleTrials(pump, cases, b).run("change-inputs", 1, [0])["quality"]
        for b in (similar, Background(protected=rest))
    ]
    assert 1 > qualities[0] > qualities[1]


def test_a_rules_importance_is_the_loss_without_it(plants):
    trials = RuleTrials(*plants)
    losses, whole = trials.importance()[1], trials.engine
    for i in np.argsort([-losses[str(rule)] for rule in whole.base.rules])[:400:40]:
        trials.engine = whole.without([i])
        assert 1 - trials.run("delete-inputs", 0, [0])["quality"] == pytest.approx(
            losses[str(whole.base.rules[i])]
        )


def test_learned_bases_generalise_and_are_compared_on_the_same_cases(data, cli, tmp_path):
    cases = read_cases(data / "rules/uci/soybean.arff")
    training = [case for i, case in enumerate(cases) if i % 4]
    trials = RuleTrials(learn_scores(training), cases[::4])
    scores, tree, twin = (
        run_study(each, "delete-inputs", [0, 0.3], repeats=4)
        for each in (
            trials,
            trials.for_rival(learn_tree(training)),
            trials.for_rival(learn_scores(training)),
        )
    )
    assert min(scores.levels[0].mean("recall"), tree.levels[0].mean("recall")) > 0.75
    assert compare(scores, twin) == ([(0, 0, 0), (0.3, 0, 0)], None, None)
    cli("learn", data / "rules/uci/dermatology.arff", "-o", tmp_path / "skin.rules")
    ran = cli(
        "degrade",
        tmp_path / "skin.rules",
        data / "rules/uci/dermatology.arff",
        "--levels",
        "0",
        "--json",
    )
    assert ran.json["levels"][0]["recall"] > 0.9


def test_diagnose_says_which_rules_gave_a_rating(cli, examples, write):
    ran = cli(
        "diagnose",
        examples / "rules/pump.rules",
        write("c.csv", "Noise,Casing\ngrinding,hot\n"),
        "--json",
    )
    assert (ran.status, ran.json["candidates"][0]["faults"]) == (1, {"Worn bearing": "established"})
    assert "IF Casing = hot THEN Worn bearing = P4" in ran.out


@pytest.mark.parametrize(
    ("system", "test", "flags"),
    [
        ("adapt-lite", "delete-inputs", ["--against", "rules"]),
        ("adapt-lite", "noisy-inputs", []),
        ("model", "change-inputs", []),
        ("model", "delete-knowledge", []),
        ("model", "change-knowledge", []),
    ],
)
def test_any_diagnoser_can_be_studied(cli, examples, system, test, flags):
    system = examples / "feed/feed.mpl" if system == "model" else system
    words = [
        "--test",
        test,
        "--levels",
        "0,0.8",
        "--count",
        "8",
        "--repeats",
        "1",
        "--json",
        *flags,
    ]
    found = cli("degrade", system, *words).json
    for whole, degraded in (each["levels"] for each in (found, found.get("against", found))):
        assert whole["failed"] == degraded["failed"] == 0
        assert whole["utl"] > degraded["utl"]
