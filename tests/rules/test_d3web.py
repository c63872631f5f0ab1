import pytest
from rules.d3web import BASIC, FILES, archive

import stethos
from stethos import InputError, RuleBase
from stethos.rules import Engine, read_cases, sources

FLOWS = '<KnowledgeBase type="diaflux"><Flows><Flow name="Main"/></Flows></KnowledgeBase>'


@pytest.fixture
def packed(tmp_path):
    def read(files, name="base.d3web"):
        (tmp_path / name).write_bytes(archive(files))
        return RuleBase.from_file(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("findings", "fire", "toast"),
    [
        ({"T": 99, "Smoke": "No"}, ("established", 0.75), "excluded"),
        ({"T": 20, "Smoke": "Yes"}, ("unclear", 0.25), "established"),
    ],
)
def test_an_archive_with_weights_shared_entries_and_settings(packed, findings, fire, toast):
    base = packed({**FILES, "multimedia/a.png": "picture", "META-INF/MANIFEST.MF": ""})
    ratings = Engine(base).rate(findings)
    assert base.parts.warnings == []
    assert ratings["Fire"][:2] == fire
    assert ratings["Toast"].state == toast


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("kb/flux.xml", FLOWS, "flux.xml:1: <Flows> of diaflux"),
        ("kb/time.xml", "<timedb><a/></timedb>", "<timedb> is not supported"),
        ("kb/net.bin", "?", "net.bin is left out"),
        ("kb/r.xml", '<KnowledgeBase><KnowledgeSlice type="Schema"/></KnowledgeBase>', "Schema"),
    ],
)
def test_knowledge_that_is_not_read_is_named(packed, name, content, told):
    [warning] = packed({**FILES, name: content}).parts.warnings
    assert told in warning


def test_a_base_of_flowcharts_alone_says_so(packed):
    with pytest.raises(InputError, match=r"no solutions with rules here.*diaflux"):
        packed({"kb/basic.xml": BASIC, "kb/flux.xml": FLOWS})


def test_a_readme_does_not_hide_the_xml_beside_it(write, tmp_path):
    for name, content in {**FILES, "README.txt": "About fires."}.items():
        write(name.removeprefix("kb/"), content)
    assert len(RuleBase.from_file(tmp_path).rules) == 4


def test_a_member_without_a_name_is_damage(write):
    damaged = archive(FILES).replace(b"kb/xcl.xml", b"\0b/xcl.xml")
    with pytest.raises(InputError, match="has no name"):
        RuleBase.from_file(write("nameless.d3web", damaged))


def test_a_damaged_or_huge_archive_is_refused(packed, tmp_path, monkeypatch):
    (tmp_path / "cut.d3web").write_bytes(archive(FILES)[:200])
    with pytest.raises(InputError, match="archive cannot be read"):
        RuleBase.from_file(tmp_path / "cut.d3web")
    monkeypatch.setattr(sources, "MAX_BYTES", 500)
    with pytest.raises(InputError, match="unpacks to over the limit"):
        packed(FILES, "base.jar")


def rated(write, rating):
    solution = f'<Solutions><Solution Name="Fire" Rating="{rating}"/></Solutions>'
    step = f"<RatedTestCase>{solution}</RatedTestCase>"
    in_xml = write("c.xml", f"<a><SequentialTestCase>{step}</SequentialTestCase></a>")
    in_text = write("c.txt", f"%%TestSuite\none {{ T = 9 : Fire ({rating}); }}\n%\n")
    return {read_cases(path)[0].ratings["Fire"] for path in (in_xml, in_text)}


@pytest.mark.parametrize(
    ("rating", "state"),
    [
        ("42", "established"),
        ("41.9", "suggested"),
        ("-41", "unclear"),
        ("-2147483648", "excluded"),
        ("-Infinity", "excluded"),
        ("P6", "established"),
        ("SUGGESTED", "suggested"),
    ],
)
def test_a_rating_may_be_a_score(write, rating, state):
    assert rated(write, rating) == {state}


def test_an_unknown_rating_is_refused(write):
    with pytest.raises(InputError, match="'establised' is no score"):
        rated(write, "establised")


@pytest.mark.parametrize("method", ["scores", "tree"])
@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("P4", "established"), ("1", "0")])
def test_a_question_and_a_solution_share_a_name(cli, write, tmp_path, method, yes, no):
    table = write("c.csv", "lung,class\n" + f"{yes},lung\n{no},skin\n" * 12)
    assert cli("learn", table, "-o", tmp_path / "a.rules", "--method", method).status == 0
    study = stethos.degrade(tmp_path / "a.rules", table, levels=[0]).studies[0]
    assert study.quality_value == 1


def test_rules_tell_a_question_from_the_solution_of_its_name(write, tmp_path):
    page = write(
        "a.rules",
        "%%Question\nAll\n- T [num]\n- Fire [oc]\n-- P7\n%\n%%Solution\n- Fire\n- Smoke\n%\n"
        '%%Rule\nIF T > 5 THEN Fire = "P7"\nIF Fire = P7 THEN Fire = P6\n'
        "IF Fire = ESTABLISHED THEN Smoke = P7\n%\n",
    )
    RuleBase.from_file(page).save(tmp_path / "b.rules")
    ratings = Engine(RuleBase.from_file(tmp_path / "b.rules")).rate({"T": 9})
    assert (ratings["Fire"].score, ratings["Smoke"].score) == (80, 999)


def test_a_question_under_an_answer_is_asked_after_that_answer(write):
    page = write(
        "a.rules",
        "%%Question\nAll #1\n- Smell [oc]\n-- burnt\n--- T [num]\n-- fresh\n%\n"
        "%%Solution\n- Fire\n%\n%%Rule\nIF T > 5 THEN Fire = P7\n%\n",
    )
    engine = Engine(RuleBase.from_file(page), dialog=True)
    assert engine.rate({"Smell": "burnt", "T": 9})["Fire"].state == "established"
    assert engine.rate({"Smell": "fresh", "T": 9})["Fire"].state == "unclear"
