import math
import random

import pytest

from stethos import InputError, dxf
from stethos.dxf.meaning import interpret
from stethos.dxf.messages import Ack, Answer, Command, Error, Info, Injection, Sensors, Status
from stethos.dxf.syntax import parse_tree
from stethos.system import Candidate, Catalog, Fault, Observation, Port, Scenario

SPELLINGS = {
    "sensors @0 { i1 = true, E240 = 23.7 };": Sensors(0, {"i1": True, "E240": 23.7}),
    "SENSORS@5{22=TRUE,\n v=-1e3,}  # note; it's\n;": Sensors(5, {"22": True, "v": -1000.0}),
    "command @120950 EY275_CL = false;": Command(120950, {"EY275_CL": False}),
    "command @120950 { EY275_CL = false };": Command(120950, {"EY275_CL": False}),
    "faultInjection @5 isInjection = true, fault = { g = faulty }, parameters = {};": Injection(
        5, (Fault(5, "g", "faulty"),)
    ),
    "faultInjection @5 <SDS> isInjection = true, fault = { E = Offset [ Offset = -1.0 ]};": (
        Injection(5, (Fault(5, "E", "Offset", {"Offset": -1.0}),), True, "SDS")
    ),
    "diagnosis @9 <DA> detection = true, isolation = true, candidates = { { a = f, b = f } "
    "[weight = 0.5], { c = f } [weight = 2] }, notes = 'n;';": Answer(
        9, True, True, (Candidate({"a": "f", "b": "f"}, 0.5), Candidate({"c": "f"}, 2)), "n;", "DA"
    ),
    "diagnosis @9 detection = true, isolation = false, candidates = { { a = f } }, "
    "weights = { 0.25 };": Answer(9, True, False, (Candidate({"a": "f"}, 0.25),)),
    "scenarioStatus @1 <DA> DA_READY;": Status(1, "DA_READY", "DA"),
    "error @9 'it\\'s';": Error(9, "it's"),
    "ack @7;": Ack(7),
    "ambiguityGroup @7000 size = -1, diagnoses = { { g1, g2 }, TIMEOUT };": Info(
        "ambiguityGroup", 7000, {"size": -1, "diagnoses": (("g1", "g2"), "TIMEOUT")}
    ),
    "normalizationFactor = 0.447, approximate = true;": Info(
        "normalizationFactor", 0, {"normalizationFactor": 0.447, "approximate": True}
    ),
}


@pytest.mark.parametrize(("text", "meant"), SPELLINGS.items())
def test_each_spelling_reads_and_is_written_back(text, meant):
    for spelling in (text, dxf.format_message(meant)):
        [read] = dxf.parse_messages(spelling)
        assert (type(read), read) == (type(meant), meant)


def test_a_stream_gives_the_same_messages_however_it_is_cut():
    text = "\n".join([*SPELLINGS, "error @1 'é';"]).encode()
    for size in (1, 7, 100):
        stream = dxf.MessageStream()
        read = [m for i in range(0, len(text), size) for m in stream.feed(text[i : i + size])]
        assert read == [*SPELLINGS.values(), Error(1, "é")]


def test_any_name_and_value_survives_and_the_short_cut_agrees_with_the_grammar():
    rng = random.Random(1)
    texts = [
        "a",
        "true",
        "12",
        "",
        "a b",
        "x;y",
        "it's",
        "\\",
        "a\nb\r",
        "#",
        "//",
        "é",
        "{",
        "a,b",
    ]
    values = [*texts, True, False, None, 0, -7, 1e-9, 2.5, math.inf]
    for _ in range(500):
        sent = Sensors(rng.randrange(99), {rng.choice(texts): rng.choice(values) for _ in range(2)})
        line = dxf.format_message(sent)
        assert line.count("\n") == 1
        assert repr(dxf.parse_messages(line)) == repr([interpret(parse_tree(line[:-2]))])
        assert repr(dxf.parse_messages(line)) == repr([sent])


DIAGNOSIS = "diagnosis @1 detection = true, isolation = true, candidates = "


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sensor @1 { a = 1 };", "did you mean 'sensors'"),
        ("sensors @1 { a = 1 }", "does not end in ';'"),
        ("sensors @1 { a = 1 }\nsensors @2 { a = 1 };", "expected ';', not 'sensors'"),
        ("sensors @1 { a = 1, a = 2 };", "'a' is given twice"),
        ("sensors @1 { a = 23,7 };", "not '7'"),
        ("sensors { a = 1 };", "the time is missing"),
        ("sensors @NaN { a = 1 };", "not a number"),
        ("sensors @-1 { a = 1 };", "goes back"),
        ("sensors @1 " + "{" * 5000 + ";", "nested too deeply"),
        (DIAGNOSIS + "{ { a = f } [weight = -1] };", "negative or not finite"),
        (DIAGNOSIS + "{ { a = f } }, weights = { NaN };", "negative or not finite"),
        (DIAGNOSIS + "{ { a = f } [weight = 1e999] };", "negative or not finite"),
        (DIAGNOSIS + "{ { a = f } [weight = 0] };", "every weight is zero"),
        (DIAGNOSIS + "{ { a = f } [wieght = 2] };", "did you mean 'weight'"),
        (DIAGNOSIS + "{ { a = f } }, weights = { 1, 2 };", "1 candidates and 2 weights"),
    ],
)
def test_a_bad_message_is_named_with_its_line(write, text, cause):
    with pytest.raises(InputError, match=rf"bad.scn:4: .*{cause}"):
        dxf.read_scenario(write("bad.scn", f"sensors @0 {{ a = 0 }};\r\n\r\n# so far\r\n{text}\n"))


def test_a_scenario_is_written_and_read_back(tmp_path):
    observations = [
        Observation(0, {"flow": "zero"}),
        Observation(1, {"flow": None}, {"valve": "open", "pump": True}),
        Observation(2, {}, {"valve": "close"}),
        Observation(3),
    ]
    scenario = Scenario("run", observations, (Fault(1, "valve", "stuck", {"at": 0.5}),), "ms")
    dxf.write_scenario(scenario, tmp_path / "run.scn")
    assert dxf.read_scenario(tmp_path / "run.scn") == scenario


CATALOG = Catalog(
    "rig <1>",
    {"R1": ("StuckOpen", "StuckClosed"), "R2": ("StuckOpen",), "E1": ("Offset",)},
    {"E1": Port("float"), "flow": Port("string", ("zero", "some"))},
    {"R1_CL": Port("bool"), "go": Port("int")},
    {"R1": "relay", "R2": "relay", "E1": "voltage"},
    (("R1", "E1"),),
)


def test_a_catalog_is_written_and_read_back(write):
    read = dxf.read_catalog(write("rig.xml", dxf.catalog_xml(CATALOG)))
    assert vars(read) | {"types": None} == vars(CATALOG) | {"types": None}
    assert [read.types[name] for name in CATALOG.types] == ["relay", "relay_2", "voltage"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<c2>E1", "<c2>E11", "no component 'E11'; did you mean 'E1'"),
        ("<name>R2", "<name>R1", "'R1' is declared twice"),
        ("<dataType>real", "<dataType>complex", "data type 'complex'"),
        ("</systems>", "", "this is not XML"),
    ],
)
def test_a_bad_catalog_is_named_with_its_line(write, old, new, cause):
    with pytest.raises(InputError, match=rf"rig.xml:\d+: .*{cause}"):
        dxf.read_catalog(write("rig.xml", dxf.catalog_xml(CATALOG).decode().replace(old, new)))


def test_a_scenario_is_a_log_for_the_monitor(cli, write):
    log = "sensors @0 { v = 24, on = true };\nsensors @500 { v = 19.5 };\nsensors @1000 { v = 24 };"
    spec = write("s.stx", "RATE 2Hz; INPUT v: float; on: bool; SPEC up: on -> v > 20;")
    up = cli("monitor", spec, write("run.SCN", log), "--json").json["specs"]["up"]
    assert (up["true"], up["violations"], up["times"]) == (2, [[1, 1]], [[0.5, 0.5]])


def test_the_public_files_read(data, tmp_path):
    paths = [*data.glob("circuits/scenarios/*/*.scn"), *data.glob("adapt/*.scn")]
    assert len(paths) == 1405
    assert all(dxf.read_scenario(path).faults for path in paths)
    catalogs = {path.stem: dxf.read_catalog(path) for path in data.glob("circuits/catalogs/*.xml")}
    sizes = {name: (len(c.sensors), len(c.fault_modes)) for name, c in catalogs.items()}
    assert (len(sizes), sizes["c432"], sizes["c7552"]) == (15, (43, 160), (315, 3512))
    dxf.write_catalog(catalogs["c432"], tmp_path / "c432.xml")
    assert dxf.read_catalog(tmp_path / "c432.xml") == catalogs["c432"]
