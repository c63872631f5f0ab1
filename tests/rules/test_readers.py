import pytest

from stethos import InputError, RuleBase
from stethos.rules import read_cases

HEAD = """%%Question
Survey #1
- Temp [num]
- Smell [oc]
-- burnt
-- unknown
%
%%Solution
- Fire
- Flood
- Rust
%
%%Rule
"""
FIRE = "IF Temp > 50 THEN Fire = P7"


@pytest.fixture
def base(write):
    return write("base.rules", f"{HEAD}{FIRE}\nIF Smell = unknown THEN Flood = P7\n%\n")


@pytest.mark.parametrize(
    ("rules", "targets"),
    [
        (f"{FIRE};\n Flood = P7;\n Rust = P7", ["Fire", "Flood", "Rust"]),
        (f"{FIRE};\n\nIF Temp < 5E1 THEN Flood = P7;", ["Fire", "Flood"]),
        ("IF Temp > 50\nTHEN\n\nFire = P7\nIf it is hot, it burns.", ["Fire"]),
        (f"%\n%%Rule {FIRE}", ["Fire"]),
    ],
)
def test_rules_as_people_lay_them_out(write, rules, targets):
    read = RuleBase.from_file(write("a.rules", f"{HEAD}{rules}\n%\n"))
    assert [rule.target for rule in read.rules] == targets


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  Flood = P7", ":15: this is part of no rule"),
        ("AND Flood = P7", ":15: this is part of no rule"),
        (f"2. {FIRE}", ":15: this is part of no rule"),
        ("If Temp > 50\nThen Fire", ":15: this is part of no rule"),
        (f"%\n{FIRE}", ":16: this rule stands outside"),
        (f"%\n%%Rules\n{FIRE}", ":17: .* did you mean 'Rule'"),
        ("IF Smell != burnt THEN Fire = P7", ":15: there is no !="),
        ("IF Temp > 50 THEN Fire", ":15: .* needs a score"),
        (f"IF Temp > 50\n{FIRE}", ":15: this rule has no THEN"),
    ],
)
def test_no_rule_is_lost_silently(write, line, message):
    with pytest.raises(InputError, match=message):
        RuleBase.from_file(write("a.rules", f"{HEAD}{FIRE}\n{line}\n%\n"))


@pytest.mark.parametrize(
    ("table", "status", "told"),
    [
        ("Smell,Tmp\nburnt,90\n", 2, "'Tmp' is no question; did you mean 'Temp'"),
        ("Smell,Heat\nburnt,90\n", 2, "c.csv: unknown solution '90'"),
        ("Temp,Smell\nhot,burnt\n", 2, "c.csv: 'Temp' takes a number"),
        ("Temp,Smell\nn/a,unknown\n", 1, "Flood established"),
        ("Temp,Notes,Solution\n90,hot day,FIRE\n", 1, "ignored the column 'Notes'"),
        ("Temp,Case\n90,first\n", 1, "Fire      established    999  IF Temp > 50"),
    ],
)
def test_a_case_is_read_or_refused(cli, base, write, table, status, told):
    ran = cli("diagnose", base, write("c.csv", table))
    assert ran.status == status
    assert told in ran.out + ran.err


def test_a_later_step_withdraws_an_answer(cli, base, write):
    suite = "%%TestSuite\none { Temp = 90 : Fire (established); Temp = unknown : ; }\n%\n"
    assert cli("diagnose", base, write("c.txt", suite)).status == 3


def test_diagnose_warns_of_knowledge_left_out(cli, base, write):
    partial = write("p.rules", base.read_text() + "%%HeuristicTable\n|| Fire\n%\n")
    assert "is left out" in cli("diagnose", partial, write("c.csv", "Temp,Smell\n9,burnt\n")).err


def test_learning_from_an_untidy_table(cli, write, tmp_path):
    def learn(odd, output="a.rules"):
        rows = [
            f"{odd if i == 3 else i},{'Hot' if i > 20 else ['Ok', 'OK'][i % 2]}" for i in range(40)
        ]
        table = write("c.csv", "\n".join(["level,class", *rows]))
        return cli("learn", table, "-o", tmp_path / output)

    assert learn("N/A").status == 0
    learned = RuleBase.from_file(tmp_path / "a.rules")
    assert (learned.questions["level"].kind, list(learned.solutions)) == ("num", ["Hot", "Ok"])
    assert len(read_cases(tmp_path / "c.csv")) == 40
    assert "'level' holds numbers, but also '3 V'" in learn("3 V").err
    assert "ends in" in learn("3", "a.json").err
    few = cli("learn", write("few.csv", "a,class\nx,p\ny,q\n"), "-o", tmp_path / "b.rules")
    assert (few.status, (tmp_path / "b.rules").exists()) == (2, False)


def test_degrade_says_what_it_cannot_use(cli, base, write, examples):
    feed = examples / "feed/feed.mpl"
    ran = cli("degrade", feed, examples / "feed/stuck.csv", "--levels", "0")
    assert "counts as a false alarm" in ran.err
    assert "Quality does not fall" in ran.out
    assert cli("degrade", feed, "--dialog").status == 2
    cases = write("c.csv", "Temp,Solution\n90,fire\n")
    assert cli("degrade", base, cases, "--diagnoser", "exact").status == 2
    assert cli("degrade", base, cases, "--levels", "0", "--json").json["levels"][0]["recall"] == 1


@pytest.mark.parametrize("row", ["'5% off',a % a note", "'5% off'\ta"])
def test_arff_rows_with_comments_and_tabs(write, row):
    head = "@relation r\n@attribute kind string\n@attribute class {a,b}\n@data % rows\n"
    (case,) = read_cases(write("c.arff", head + row))
    assert (case.findings, case.solutions) == ({"kind": "5% off"}, ["a"])


@pytest.mark.parametrize("method", ["scores", "tree"])
def test_several_choices_are_learned_one_by_one(cli, write, tmp_path, method):
    table = write(
        "c.csv", "noise,class\n" + "grind|tick,worn\ngrind|hum,worn\nhum,fine\ntick,fine\n" * 9
    )
    cli("learn", table, "-o", tmp_path / "a.rules", "--method", method)
    ran = cli("diagnose", tmp_path / "a.rules", write("new.csv", "noise,id\ngrind,1\n"), "--json")
    assert ran.json["candidates"][0]["faults"] == {"worn": "established"}


def test_a_case_that_is_cut_short_is_named(write):
    with (
        pytest.warns(UserWarning, match="c.csv:4: the last line is cut short"),
        pytest.warns(UserWarning, match=r"left out 1 sample \(line 4\)"),
    ):
        cases = read_cases(write("c.csv", "a,b,solution\nx,y,one\ny,x,two\nx,x"))
    assert len(cases) == 2


def test_a_stray_quote_in_a_test_suite_is_named(write):
    suite = write("c.txt", '%%TestSuite\none { T = 1 : ; }\ntwo { Pipe = 5" }\n%\n')
    with pytest.raises(InputError, match=r"c\.txt:3: a quote is not closed"):
        read_cases(suite)


@pytest.mark.parametrize(
    ("suite", "line"),
    [
        ('5" pipe { T = 1 : ; }\nmid { T = 2 : ; }\n6" pipe { T = 3 : ; }', 2),
        ('one { P = 5" : ; }\ntwo { P = 6" : ; }', 2),
        ('"a long\nname" { T = 1 : ; }\ntwo { P = 5" : ; }', 4),
    ],
)
def test_stray_quotes_do_not_pair_up_across_cases(write, suite, line):
    with pytest.raises(InputError, match=rf"c\.txt:{line}: a quote is not closed"):
        read_cases(write("c.txt", f"%%TestSuite\n{suite}\n%\n"))


def test_comments_in_a_test_suite_are_no_data(write):
    suite = """%%TestSuite
        "a long
        name" { T = high // measured
            , U = "a // b", // a 5" pipe
            V = a//b : ; }// a 6" pipe
        two { T = 2 : ; } // fine
        %"""
    first, second = read_cases(write("c.txt", suite))
    assert first.name == "a long name"
    assert first.findings == {"T": "high", "U": "a // b", "V": "a//b"}
    assert second.name == "two"


ARFF_HEAD = "@attribute 'pipe\\'s size' string\n@attribute class string\n@data\n"


@pytest.mark.parametrize(
    ("row", "answer"),
    [
        (""" "it's" , 'a' """, "it's"),
        (r"""'it\'s 5\%',"a" % it's""", "it's 5%"),
        ("it's, a % that's all", "it's"),
        ('5",a', '5"'),
        ("'one, two'\ta\t% three, four", "one, two"),
    ],
)
def test_each_arff_value_has_its_own_quotes(write, row, answer):
    (case,) = read_cases(write("c.arff", ARFF_HEAD + row))
    assert case.findings == {"pipe's size": answer}
    assert case.solutions == ["a"]


@pytest.mark.parametrize("row", ["x,'a b", "'x'y,a", '"x,a'])
def test_a_stray_quote_in_an_arff_row_is_named(write, row):
    with pytest.raises(InputError, match=r"c\.arff:4: "):
        read_cases(write("c.arff", ARFF_HEAD + row))


def test_an_arff_attribute_cannot_be_declared_twice(write):
    with pytest.raises(InputError, match=r"c\.arff:3: .* declared twice"):
        read_cases(write("c.arff", "@attribute class string\n" + ARFF_HEAD + "a,b,c"))
