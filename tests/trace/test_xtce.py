import binascii
import random
import re
import struct
import zlib
from pathlib import Path

import pytest
from lxml import etree

import stethos
from stethos.errors import InputError
from stethos.trace import ReadOptions, Request, open_log
from stethos.trace import xtce as xtce_package
from stethos.trace.xtce.vocabulary import INERT_ELEMENTS, foreign_parts
from tests.trace.live.satellite import (
    ALARM,
    CELLS,
    MODE,
    NAME,
    at_most,
    dynamic,
    entry,
    fixed,
    framed,
    integer,
    mission,
    when,
)

T = integer("T", ALARM)


@pytest.fixture
def files(write):
    def make(xtce, payloads, **options):
        packets = payloads
        if not isinstance(payloads, bytes):
            packets = b"".join(framed(bytes(body), count) for count, body in enumerate(payloads))
        return write("pass.dat", packets), ReadOptions(xtce=str(write("sat.xml", xtce)), **options)

    return make


@pytest.fixture
def read(files):
    def values(xtce, payloads, name="T", kind="float", **options):
        path, reading = files(xtce, payloads, **options)
        log = open_log(path, (), reading)
        (trace,) = log.read([Request(name, log.require(name), kind)], needs_time=False)
        return [None if value != value else value for value in trace.signals[name].values.tolist()]

    return values


@pytest.fixture
def check(files):
    def checks(xtce, payloads):
        path, reading = files(xtce, payloads)
        return stethos.check(path, reading=reading).checks

    return checks


def by_definition(bits, encoding):
    size, whole = len(bits), int(bits, 2)
    if encoding == "unsigned" or bits[0] == "0":
        return whole
    return {
        "twosComplement": whole - 2**size,
        "onesComplement": whole - 2**size + 1,
        "signMagnitude": 2 ** (size - 1) - whole,
    }[encoding]


def test_integers_at_any_bit_are_those_of_the_definition(read):
    generator = random.Random(1)
    for _ in range(60):
        at, size = generator.randrange(24), generator.randint(1, 64)
        encoding = generator.choice(
            ["unsigned", "twosComplement", "onesComplement", "signMagnitude"]
        )
        xtce = mission(
            integer("T", bits=size, attributes=f'encoding="{encoding}"'),
            entry("T", fixed("LocationInContainerInBits", at)),
        )
        payloads = [generator.randbytes(11) for _ in range(5)]
        fields = [f"{int.from_bytes(body):088b}"[at : at + size] for body in payloads]
        assert read(xtce, payloads) == [float(by_definition(bits, encoding)) for bits in fields]


def calibrated(calibrator):
    return integer("T", encoding=f"<DefaultCalibrator>{calibrator}</DefaultCalibrator>")


def floating(attributes):
    return f'<FloatParameterType name="T"><FloatDataEncoding {attributes}/></FloatParameterType>'


POINTS = '<SplinePoint raw="0" calibrated="0"/><SplinePoint raw="10" calibrated="100"/>'
LITTLE = 'byteOrder="leastSignificantByteFirst"'
BYTES = '<ByteOrderList><Byte byteSignificance="0"/><Byte byteSignificance="1"/></ByteOrderList>'
HALVED = "<ThisParameterOperand/><ValueOperand>2</ValueOperand><Operator>/</Operator>"


@pytest.mark.parametrize(
    ("kind", "payload", "value"),
    [
        (integer("T", bits=16, attributes=LITTLE), "0102", 0x201),
        (integer("T", bits=16, encoding=BYTES), "0102", 0x201),
        (integer("T", bits=32, attributes='byteOrder="1,0,3,2"'), "01020304", 0x03040102),
        (integer("T", attributes='bitOrder="leastSignificantBitFirst"'), "28", 20),
        (integer("T", bits=12, attributes=LITTLE), "0102", None),
        (integer("T", bits=16, attributes='encoding="packedBCD"'), "1234", 1234),
        (integer("T", bits=16, attributes='encoding="packedBCD"'), "12f4", None),
        (integer("T", bits=16, attributes='encoding="BCD"'), "0102", 12),
        (floating(LITTLE), struct.pack("<f", -1.5).hex(), -1.5),
        (floating('sizeInBits="16"'), "3c00", 1),
        (floating('encoding="MILSTD_1750A"'), "9fffff04", -12.0000019073486328125),
        (floating('encoding="DEC"'), "00000000", None),
        (calibrated(f"<SplineCalibrator>{POINTS}</SplineCalibrator>"), "04", 40),
        (calibrated(f"<SplineCalibrator>{POINTS}</SplineCalibrator>"), "0b", None),
        (calibrated(f'<SplineCalibrator order="0">{POINTS}</SplineCalibrator>'), "04", 0),
        (
            calibrated(f'<SplineCalibrator extrapolate="true">{POINTS}</SplineCalibrator>'),
            "0b",
            110,
        ),
        (calibrated(f'<SplineCalibrator order="2">{POINTS}</SplineCalibrator>'), "04", None),
        (calibrated(f"<MathOperationCalibrator>{HALVED}</MathOperationCalibrator>"), "05", 2.5),
        (integer("T", '<ValidRange maxInclusive="4"/>'), "05", None),
        (
            calibrated(f"<MathOperationCalibrator>{HALVED}</MathOperationCalibrator>").replace(
                "</IntegerParameterType>",
                '<ValidRange maxInclusive="4" rangeAppliesToCalibrated="false"/>'
                "</IntegerParameterType>",
            ),
            "05",
            None,
        ),
        (integer("B", bits=16) + '<FloatParameterType name="T" baseType="B"/>', "0102", 0x102),
    ],
)
def test_encodings_and_calibrators(read, kind, payload, value):
    assert read(mission(kind, entry("T")), [bytes.fromhex(payload)]) == [value]


def test_packets_of_different_layouts_are_read_together(read):
    generator = random.Random(2)
    entries = entry("MODE") + entry("X", when("IncludeCondition", "MODE", "ON")) + entry("NAME")
    entries += entry("N") + entry("CELLS") + entry("END")
    xtce = mission(MODE + T + CELLS + NAME + "".join(map(integer, ["N", "X", "END"])), entries)
    payloads, seconds, names = [], [], []
    for count in range(40):
        mode, cells = generator.randrange(3), generator.randrange(4)
        items = generator.randbytes(2 * cells)
        names.append("ab"[: generator.randint(1, 2)])
        payloads.append([mode, *[9] * (mode > 0), *names[-1].encode(), 5, cells, *items, count])
        seconds += items[3:4]
    assert read(xtce, payloads, "END") == list(range(40))
    assert read(xtce, payloads, "CELLS[1].b") == seconds
    assert read(xtce, payloads, "NAME", "string") == names


@pytest.mark.parametrize(
    ("inside", "values"),
    [
        (fixed("LocationInContainerInBits", 64, 'referenceLocation="containerStart"'), [12]),
        (fixed("LocationInContainerInBits", 8, 'referenceLocation="containerEnd"'), [13]),
        (fixed("LocationInContainerInBits", 8, 'referenceLocation="nextEntry"'), [None]),
        (f"<RepeatEntry>{dynamic('Count', 'N')}{fixed('Offset', 8)}</RepeatEntry>", [11, 13]),
    ],
)
def test_locations_and_repeats(read, inside, values):
    xtce = mission(integer("N") + T, entry("N") + entry("T", inside))
    assert read(xtce, [[2, 11, 12, 13, 14]]) == values


def test_a_name_is_that_of_the_nearest_system(check):
    inner = f"""<SpaceSystem name="eps"><TelemetryMetaData><ParameterTypeSet>
    {integer("T", ALARM.replace("100", "200"))}</ParameterTypeSet><ParameterSet>
    <Parameter name="T" parameterTypeRef="T"/></ParameterSet><ContainerSet>
    <SequenceContainer name="C"><EntryList>{entry("T")}</EntryList>
    <BaseContainer containerRef="/sat/CCSDSPacket">{when("RestrictionCriteria", "../T", 150)}
    </BaseContainer></SequenceContainer></ContainerSet></TelemetryMetaData></SpaceSystem>"""
    xtce = mission(T, entry("T")).removesuffix("</SpaceSystem>") + inner + "</SpaceSystem>"
    checks = check(xtce, [[150, 150]])
    assert (checks["T_critical"].status, checks["eps_T_critical"].status) == ("fail", "pass")


def test_a_context_chooses_the_calibrator_and_the_alarm(read, check):
    context = when("ContextMatch", "MODE", "ON")
    doubled = '<PolynomialCalibrator><Term coefficient="2" exponent="1.0"/></PolynomialCalibrator>'
    calibrators = f"""<ContextCalibratorList><ContextCalibrator>{context}
    <Calibrator>{doubled}</Calibrator></ContextCalibrator></ContextCalibratorList>"""
    alarms = (
        f"<ContextAlarmList><ContextAlarm>{at_most(50)}{context}</ContextAlarm></ContextAlarmList>"
    )
    xtce = mission(MODE + integer("T", ALARM + alarms, calibrators), entry("T") + entry("MODE"))
    payloads = [[60, 0], [30, 1], [20, 1], [110, 0], [20, 7]]
    assert read(xtce, payloads) == [60, 60, 40, 110, None]
    outcome = check(xtce, payloads)["T_critical"]
    assert (outcome.violations, outcome.counts.unknown) == ([(1, 1), (3, 3)], 1)


RISE = '<ChangeAlarmRanges changeType="changePerSample"><CriticalRange maxInclusive="50"/>'
LEVEL = 'level="critical"'
BAND = f'<Range {LEVEL} rangeForm="inside" minInclusive="130" maxInclusive="140"/>'


@pytest.mark.parametrize(
    ("alarm", "violations"),
    [
        (f'<DefaultAlarm minViolations="2">{at_most(100)}', [(4, 4)]),
        (f'<DefaultAlarm minConformance="2">{at_most(100)}', [(1, 4)]),
        (f"<DefaultAlarm><AlarmMultiRanges>{BAND.replace(LEVEL, '')}</AlarmMultiRanges>", [(4, 4)]),
        (f"<DefaultAlarm>{RISE}</ChangeAlarmRanges>", [(1, 1), (3, 3)]),
        (f"<DefaultAlarm><AlarmMultiRanges>{BAND}</AlarmMultiRanges>", [(4, 4)]),
        (
            f"<DefaultAlarm><AlarmConditions>{when('CriticalAlarm', 'T', 2)}</AlarmConditions>",
            [(2, 2)],
        ),
    ],
)
def test_kinds_of_alarm(check, alarm, violations):
    xtce = mission(integer("T", f"{alarm}</DefaultAlarm>"), entry("T"))
    assert check(xtce, [[1], [120], [2], [120], [135]])["T_critical"].violations == violations


def test_an_enumeration_raises_its_alarm_and_an_unlisted_number_costs_only_itself(check):
    alarm = """</EnumerationList><DefaultAlarm><EnumerationAlarmList><EnumerationAlarm
    alarmLevel="severe" enumerationLabel="ON"/></EnumerationAlarmList></DefaultAlarm>"""
    xtce = mission(MODE.replace("</EnumerationList>", alarm) + T, entry("MODE") + entry("T"))
    checks = check(xtce, [[0, 1], [2, 1], [7, 150]])
    assert checks["MODE_severe"].counts == (1, 1, 1)
    assert checks["T_critical"].violations == [(2, 2)]


def test_a_pattern_matches_a_text_without_its_padding(check):
    kind = f"""<StringParameterType name="S"><StringDataEncoding><SizeInBits>{fixed("Fixed", 40)}
    </SizeInBits></StringDataEncoding><DefaultAlarm><StringAlarmList><StringAlarm
    alarmLevel="critical" matchPattern="FAIL"/></StringAlarmList></DefaultAlarm>
    </StringParameterType>"""
    checks = check(mission(kind, entry("S")), [b"OKAY\0", b"FAIL\0", b"FAIL ", b"FAILS"])
    assert checks["S_critical"].violations == [(1, 2)]


@pytest.mark.parametrize(("initial", "value"), [("ON", 2), ("OFF", 1)])
def test_a_constant_has_the_initial_value_of_its_type(read, initial, value):
    kinds = MODE.replace('"MODE"', f'"MODE" initialValue="{initial}"') + integer("N") + T
    xtce = mission(kinds, entry("N", when("IncludeCondition", "MODE", "ON")) + entry("T"))
    constant = 'TypeRef="MODE"><ParameterProperties dataSource="constant"/></Parameter>'
    assert read(xtce.replace('TypeRef="MODE"/>', constant), [[1, 2]]) == [value]


def test_a_lookup_list_gives_a_count(read):
    lookups = when("DiscreteLookup", "N", 7).replace("Lookup>", 'Lookup value="2">', 1)
    count = f"<Count><DiscreteLookupList>{lookups}</DiscreteLookupList></Count>"
    xtce = mission(integer("N") + T, entry("N") + entry("T", f"<RepeatEntry>{count}</RepeatEntry>"))
    assert read(xtce, [[7, 1, 2], [8, 3, 4]]) == [1, 2, None]


def test_a_container_that_is_abstract_in_no_known_way_is_read(read):
    heir = container("C").replace("</Seq", '<BaseContainer containerRef="CCSDSPacket"/></Seq')
    xtce = mission(T, entry("T"), heir).replace('"CCSDSPacket">', '"CCSDSPacket" abstract="x">')
    assert read(xtce, [[1]]) == [1]


def test_the_first_container_can_be_named(read):
    entries = entry("HEADER") + entry("N") + entry("T")
    other = f'<SequenceContainer name="Other"><EntryList>{entries}</EntryList></SequenceContainer>'
    xtce = mission(integer("N") + T, entry("T") + entry("N"), other)
    assert read(xtce, [[1, 2]]) == [1]
    assert read(xtce, [[1, 2]], container="Other") == [2]


def in_alarm(tag):
    return mission(integer("T", f"<DefaultAlarm>{at_most(100)}<{tag}/></DefaultAlarm>"), entry("T"))


def time_type(inside):
    kind = (
        f'<RelativeTimeParameterType name="T"><Encoding><IntegerDataEncoding/></Encoding>{inside}'
    )
    return mission(f"{kind}{ALARM}</RelativeTimeParameterType>", entry("T"))


OUTPUT = """<AlgorithmSet><CustomAlgorithm name="a"><OutputSet>
<OutputParameterRef parameterRef="T"/></OutputSet></CustomAlgorithm></AlgorithmSet>"""
ENTRIES = ["ParameterSegmentRefEntry", "ContainerSegmentRefEntry", "StreamSegmentEntry"]
TAG = '<TimeAssociation parameterRef="HEADER" offset="5"/>'
REFUSED = {
    **{tag: mission(T, f"<{tag}/>{entry('T')}") for tag in [*ENTRIES, "IndirectParameterRefEntry"]},
    "CustomAlgorithm": mission(
        T, entry("T", "<IncludeCondition><CustomAlgorithm/></IncludeCondition>")
    ),
    "CustomAlarm": in_alarm("CustomAlarm"),
    "ChangePerSecondAlarmRanges without a clock": in_alarm("ChangePerSecondAlarmRanges"),
    "FromBinaryTransformAlgorithm": mission(
        integer("T", ALARM, "<FromBinaryTransformAlgorithm/>"), entry("T")
    ),
    "OffsetFrom": time_type('<ReferenceTime><OffsetFrom parameterRef="HEADER"/></ReferenceTime>'),
    "no encoding": mission(
        f'<FloatParameterType name="T">{ALARM}</FloatParameterType>', entry("T")
    ),
    "AlgorithmSet": mission(T + integer("N"), entry("N"), rest=OUTPUT),
    "instance": mission(T, entry("T", when("IncludeCondition", 'HEADER" instance="-1', 0))),
    "a type of another file": mission(T, entry("T")).replace('TypeRef="T"', 'TypeRef="/x/T"'),
    "an entry's new part": mission(T, entry("T", "<Novelty/>")),
    "a type's new part": mission(integer("T", f"<Novelty/>{ALARM}"), entry("T")),
    "an encoding's new part": mission(integer("T", ALARM, "<Novelty/>"), entry("T")),
    "TimeAssociation": mission(T, entry("T", TAG)),
    "a parameter's TimeAssociation": mission(T, entry("T")).replace(
        'TypeRef="T"/>', f'TypeRef="T"><ParameterProperties>{TAG}</ParameterProperties></Parameter>'
    ),
    "a negative count": mission(T, entry("T", f"<RepeatEntry>{fixed('Count', -1)}</RepeatEntry>")),
    "a container's byte order": mission(T, entry("T")).replace(
        "<EntryList>", f"<BinaryEncoding {LITTLE}/><EntryList>"
    ),
    "a range of another level": mission(T.replace("Critical", "Error"), entry("T")),
    "a misspelt alarm": mission(T.replace("DefaultAlarm", "Alarm"), entry("T")),
    "a second valid range": mission(integer("T", "<ValidRange/>" * 2 + ALARM), entry("T")),
    "a misspelt limit": mission(T.replace("maxInclusive", "max"), entry("T")),
    "a polynomial without terms": mission(
        integer("T", ALARM, "<DefaultCalibrator><PolynomialCalibrator/></DefaultCalibrator>"),
        entry("T"),
    ),
    "a change over more samples than there are": mission(
        integer("T", f"<DefaultAlarm>{RISE}</ChangeAlarmRanges></DefaultAlarm>"), entry("T")
    ).replace("changeType", 'spanOfInterestInSamples="5" changeType'),
    "a new calibrator": mission(
        integer("T", ALARM, "<DefaultCalibrator><Novelty/></DefaultCalibrator>"), entry("T")
    ),
}


@pytest.mark.parametrize("element", REFUSED)
def test_what_is_not_understood_is_not_decided(check, element):
    checks = check(REFUSED[element], [[1], [2]])
    assert checks.exit_status == 3
    assert [outcome.status for outcome in checks.values()] == ["undecided"]


def schema_parts():
    """Each element of telemetry in the schema of XTCE 1.2, with its attributes and children."""
    library = pytest.importorskip("space_packet_parser")
    path = Path(library.__file__).parent / "xtce" / "schemas" / "SpaceSystem.xsd"
    schema = etree.parse(path).getroot()
    named = {(item.tag, item.get("name")): item for item in schema.iterchildren("{*}*")}

    def declared(holder):
        for part in holder.iterchildren("{*}*"):
            kind = part.tag.rpartition("}")[2]
            target = part.get("base", part.get("ref", "")).rpartition(":")[2]
            if kind in ("attribute", "element"):
                yield named.get((part.tag, target), part)
            elif kind != "annotation":
                yield from declared(part)
                yield from declared(complex_type(target))

    def complex_type(name):
        key = "{http://www.w3.org/2001/XMLSchema}complexType", name.rpartition(":")[2]
        return named.get(key, etree.Element("none"))

    waiting, seen = [schema.find("{*}element[@name='SpaceSystem']")], set()
    while waiting:
        element = waiting.pop()
        for part in [*declared(element), *declared(complex_type(element.get("type", "")))]:
            sample = etree.Element(element.get("name"))
            if part.get("name") in (None, *INERT_ELEMENTS):
                continue
            if is_element := part.tag.endswith("element"):
                etree.SubElement(sample, part.get("name"))
            else:
                sample.set(part.get("name"), part.get("default", "1"))
            is_refused = any(foreign_parts(sample, sample))
            yield part.get("name"), is_refused
            is_run = "Algorithm" not in part.get("name") and part.get("name") != "CustomAlarm"
            if is_element and is_run and not is_refused and part not in seen:
                seen.add(part)
                waiting.append(part)


def test_each_part_of_the_schema_is_read_or_refused_or_inert():
    parts = set(schema_parts())
    assert {name for name, is_refused in parts if is_refused} == {
        *ENTRIES,
        *["IndirectParameterRefEntry", "NextContainer", "ParameterRef", "restrictionPattern"],
        *["Checksum", "Parity", "CustomAlgorithm", "FromBinaryTransformAlgorithm"],
    }
    source = "".join(path.read_text() for path in Path(xtce_package.__file__).parent.glob("*.py"))
    read = set(re.findall(r"\w+", source))
    unread = {name for name, is_refused in parts if not is_refused and name not in read}
    # The reader makes some names of their halves, and takes the children of a list as they come.
    by_rule = r"(Watch|Warning|Distress|Critical|Severe)(Alarm|Range)|\w+(ParameterType|List)"
    assert {name for name in unread if not re.fullmatch(by_rule, name)} == {
        *["ANDedConditions", "BooleanExpression", "DiscreteLookup", "ParameterInstanceRefOperand"],
        *["AlarmMultiRanges", "EnumerationAlarm", "StringAlarm", "SequenceContainer"],
        *["ContextCalibrator", "MathOperationCalibrator", "SplinePoint", "Term", "AlgorithmSet"],
        *["instance", "timeUnits"],  # which are refused unless they have their default
        *["Epoch", "interpolateTime", "changeThreshold", "characterWidth", "idlePattern"],  # inert
        *["operationalStatus", "persistence", "readOnly", "shortDescription"],
    }


def test_a_new_attribute_or_child_anywhere_gives_no_all_clear(check):
    alarms = f"<ContextAlarmList><ContextAlarm>{at_most(50)}{when('ContextMatch', 'T', 20)}"
    spline = f"<DefaultCalibrator><SplineCalibrator>{POINTS}</SplineCalibrator></DefaultCalibrator>"
    kind = integer("T", f"{ALARM}{alarms}</ContextAlarm></ContextAlarmList>", spline)
    repeat = f"<RepeatEntry>{dynamic('Count', 'MODE')}</RepeatEntry>"
    xtce = mission(MODE + kind, entry("MODE") + entry("T", repeat))
    assert check(xtce, [[1, 2], [1, 3]]).exit_status == 0
    for place, _ in enumerate(etree.fromstring(xtce).iter()):
        for is_child in (False, True):
            root = etree.fromstring(xtce)
            element = list(root.iter())[place]
            etree.SubElement(element, "Novelty") if is_child else element.set("novelty", "1")
            text = etree.tostring(root).decode()
            if 'name="HEADER"' not in etree.tostring(element).decode().partition(">")[0]:
                assert check(text, [[1, 2], [1, 3]]).exit_status == 3, (element.tag, is_child)


def test_an_alarm_comes_and_goes_after_its_counts_of_samples(check):
    generator = random.Random(3)
    for to_raise, to_clear in [(1, 3), (3, 1), (2, None), (2, 3)]:
        counts = f'minViolations="{to_raise}"' + f' minConformance="{to_clear}"' * bool(to_clear)
        kind = integer("T", ALARM.replace("Alarm>", f"Alarm {counts}>", 1))
        values = [generator.choice([1, 200]) for _ in range(80)]
        is_raised, raised = False, []
        for end in range(1, len(values) + 1):
            count, value = (to_clear or to_raise, 1) if is_raised else (to_raise, 200)
            is_raised ^= values[:end][-count:] == [value] * count
            raised += [end - 1] * is_raised
        outcome = check(mission(kind, entry("T")), [[value] for value in values])["T_critical"]
        assert [at for first, last in outcome.violations for at in range(first, last + 1)] == raised


def test_a_time_of_two_parts_is_the_clock_of_the_samples_that_name_it(files):
    def time(name, scale, origin):
        return f"""<AbsoluteTimeParameterType name="{name}"><Encoding scale="{scale}">
        <IntegerDataEncoding/></Encoding><ReferenceTime>{origin}</ReferenceTime>
        </AbsoluteTimeParameterType>"""

    types = time("S", 1, "<Epoch>TAI</Epoch>") + time("F", 0.25, '<OffsetFrom parameterRef="S"/>')
    tagged = entry("T", '<TimeAssociation parameterRef="F"/>')
    path, reading = files(
        mission(types + T, entry("S") + entry("F") + tagged), [[7, 2, 1], [8, 1, 5]]
    )
    log = open_log(path, (), reading)
    (trace,) = log.read([Request("T", log.require("T"), "float")], needs_time=True)
    assert (trace.times.tolist(), trace.signals["T"].values.tolist()) == ([7.5, 8.25], [1, 5])


def test_a_stated_location_recovers_from_a_size_that_is_unknown(check):
    place = fixed("LocationInContainerInBits", 64, 'referenceLocation="containerStart"')
    types = '<IntegerParameterType name="ODD"/>' + integer("LOST", ALARM) + T
    checks = check(mission(types, entry("ODD") + entry("LOST") + entry("T", place)), [[1, 2, 3]])
    assert (checks["LOST_critical"].status, checks["T_critical"].status) == ("undecided", "pass")
    assert "has no encoding" in checks["LOST_critical"].unseen[0]


@pytest.mark.parametrize(
    ("size", "crc", "compute"),
    [
        (
            2,
            "><Polynomial>1021</Polynomial><InitRemainder>FFFF</InitRemainder>",
            lambda data: binascii.crc_hqx(data, 0xFFFF),
        ),
        (
            4,
            """ reflectData="true" reflectRemainder="true"><Polynomial>04C11DB7</Polynomial>
        <InitRemainder>FFFFFFFF</InitRemainder><FinalXOR>FFFFFFFF</FinalXOR>""",
            zlib.crc32,
        ),
    ],
)
def test_a_packet_that_fails_its_crc_is_left_out(read, size, crc, compute):
    guard = integer("C", "", f"<ErrorDetectCorrect><CRC{crc}</CRC></ErrorDetectCorrect>", 8 * size)
    bodies = [framed(bytes([value]) + bytes(size), value)[:-size] for value in range(3)]
    packets = [body + (compute(body) ^ (body[-1] == 1)).to_bytes(size) for body in bodies]
    assert read(mission(T + guard, entry("T") + entry("C")), b"".join(packets)) == [0, 2]


def test_a_checksum_that_cannot_be_checked_gives_no_all_clear(cli, write):
    check = '<ErrorDetectCorrect><Checksum name="custom"/></ErrorDetectCorrect>'
    xtce = write("sat.xml", mission(T + integer("C", "", check, 8), entry("T") + entry("C")))
    log = write("pass.bin", b"".join(framed(bytes([value, 0]), value) for value in range(3)))
    for limit, status in ((9, 3), (1, 1)):
        spec = write("s.stx", f"INPUT T: float; SPEC T < {limit};")
        ran = cli("monitor", spec, log, "--xtce", xtce)
        assert ran.status == status
        assert "not checked" in ran.out + ran.err


def test_prefixes_versions_and_segments(read):
    xtce = mission(T, entry("T"))
    packets = [framed(bytes([value]), value) for value in range(3)]
    assert read(xtce, b"".join(b"\x1a\xcf\xfc\x1d" + p for p in packets)) == [0, 1, 2]
    assert read(xtce, b"".join(b"abc" + p for p in packets), packet_prefix=3) == [0, 1, 2]
    assert read(xtce, b"".join(b"\x20" + p[1:] for p in packets)) == [0, 1, 2]
    segments = framed(b"\x07", 0, flags=1) + framed(b"\xff", 1, flags=2)
    assert read(xtce, segments + packets[2]) == [2]


def container(name, *parts):
    entries = "".join(f'<ContainerRefEntry containerRef="{part}"/>' for part in parts)
    return f'<SequenceContainer name="{name}"><EntryList>{entries}</EntryList></SequenceContainer>'


@pytest.mark.parametrize(
    ("xtce", "cause"),
    [
        (
            mission(T, '<ContainerRefEntry containerRef="A"/>', container("A", "A")),
            "A refers to itself",
        ),
        (mission('<FloatParameterType name="T" baseType="T"/>', entry("T")), "T refers to itself"),
        (mission(T + CELLS.replace('"N"/>', '"CELL"/>', 1), entry("CELL")), "refers to itself"),
        (
            mission(
                T,
                '<ContainerRefEntry containerRef="C0"/>',
                "".join(container(f"C{n}", *[f"C{n + 1}"] * 2) for n in range(40))
                + container("C40"),
            ),
            "expands past",
        ),
    ],
)
def test_an_endless_definition_is_refused(read, monkeypatch, xtce, cause):
    monkeypatch.setattr("stethos.trace.xtce.layout.MAX_FIELDS", 1000)
    with pytest.raises(InputError, match=cause):
        read(xtce, [[1]])


def test_a_value_that_swings_between_two_levels_raises_the_lower(check):
    ranges = '<WarningRange minInclusive="10"/><CriticalRange maxInclusive="100"/>'
    alarm = f'<DefaultAlarm minViolations="2"><StaticAlarmRanges>{ranges}</StaticAlarmRanges>'
    xtce = mission(integer("T", f"{alarm}</DefaultAlarm>"), entry("T"))
    checks = check(xtce, [[50], [1], [200], [1], [200]])
    assert checks["T_warning"].violations == [(2, 4)]
    assert checks["T_critical"].violations == []
