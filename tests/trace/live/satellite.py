"""A small satellite's XTCE, and its packets."""

import re
import struct

XTCE = """<SpaceSystem name="sat" xmlns="http://www.omg.org/spec/XTCE/20180204">
<TelemetryMetaData><ParameterTypeSet>
<IntegerParameterType name="word"><IntegerDataEncoding sizeInBits="16"/></IntegerParameterType>
<FloatParameterType name="volts"><IntegerDataEncoding sizeInBits="16"><DefaultCalibrator>
<PolynomialCalibrator><Term coefficient="0.5" exponent="1"/></PolynomialCalibrator>
</DefaultCalibrator></IntegerDataEncoding><DefaultAlarm><StaticAlarmRanges>
<WarningRange minInclusive="24" maxExclusive="30"/><CriticalRange minInclusive="2e1"/>
</StaticAlarmRanges></DefaultAlarm></FloatParameterType>
</ParameterTypeSet><ParameterSet>
<Parameter name="PKT_APID" parameterTypeRef="word"/><Parameter name="N" parameterTypeRef="word"/>
<Parameter name="SIZE" parameterTypeRef="word"/><Parameter name="time" parameterTypeRef="word"/>
<Parameter name="BUS" parameterTypeRef="volts"/>
</ParameterSet><ContainerSet>
<SequenceContainer name="Header" abstract="true"><EntryList>
<ParameterRefEntry parameterRef="PKT_APID"/><ParameterRefEntry parameterRef="N"/>
<ParameterRefEntry parameterRef="SIZE"/></EntryList></SequenceContainer>
<SequenceContainer name="Power"><EntryList><ParameterRefEntry parameterRef="time"/>
<ParameterRefEntry parameterRef="BUS"/></EntryList><BaseContainer containerRef="Header">
<RestrictionCriteria><Comparison parameterRef="PKT_APID" value="5"/></RestrictionCriteria>
</BaseContainer></SequenceContainer></ContainerSet></TelemetryMetaData></SpaceSystem>"""


def packet(count, volts, apid=5):
    return struct.pack(">HHHHH", apid, 0xC000 | count % 16384, 3, 2 * count, int(2 * volts))


def framed(payload, count=0, apid=5, flags=3):
    return struct.pack(">HHH", apid, flags << 14 | count, len(payload) - 1) + payload


def integer(name, inside="", encoding="", bits=8, attributes=""):
    how = f'<IntegerDataEncoding sizeInBits="{bits}" {attributes}>{encoding}</IntegerDataEncoding>'
    return f'<IntegerParameterType name="{name}">{how}{inside}</IntegerParameterType>'


def entry(name, inside=""):
    return f'<ParameterRefEntry parameterRef="{name}">{inside}</ParameterRefEntry>'


def fixed(tag, value, attributes=""):
    return f"<{tag} {attributes}><FixedValue>{value}</FixedValue></{tag}>"


def dynamic(tag, name, adjustment=""):
    value = f'<ParameterInstanceRef parameterRef="{name}"/><LinearAdjustment {adjustment}/>'
    return f"<{tag}><DynamicValue>{value}</DynamicValue></{tag}>"


def when(tag, name, value):
    return f'<{tag}><Comparison parameterRef="{name}" value="{value}"/></{tag}>'


def mission(types, entries, containers="", rest=""):
    """Each type has a parameter of its name, and `entries` follow a packet's header."""
    types = integer("HEADER", bits=48) + types
    names = re.findall(r'ParameterType name="(\w+)"', types)
    parameters = "".join(f'<Parameter name="{name}" parameterTypeRef="{name}"/>' for name in names)
    return f"""<SpaceSystem name="sat"><TelemetryMetaData>
    <ParameterTypeSet>{types}</ParameterTypeSet><ParameterSet>{parameters}</ParameterSet>
    <ContainerSet><SequenceContainer name="CCSDSPacket">
    <EntryList>{entry("HEADER")}{entries}</EntryList></SequenceContainer>{containers}
    </ContainerSet>{rest}</TelemetryMetaData></SpaceSystem>"""


def at_most(limit):
    return f'<StaticAlarmRanges><CriticalRange maxInclusive="{limit}"/></StaticAlarmRanges>'


ALARM = f"<DefaultAlarm>{at_most(100)}</DefaultAlarm>"
MODE = """<EnumeratedParameterType name="MODE"><IntegerDataEncoding/><EnumerationList>
<Enumeration value="0x0" label="OFF"/><Enumeration value="1" maxValue="2" label="ON"/>
</EnumerationList></EnumeratedParameterType>"""
CELLS = f"""<AggregateParameterType name="CELL"><MemberList><Member name="a" typeRef="N"/>
<Member name="b" typeRef="T"/></MemberList></AggregateParameterType>
<ArrayParameterType name="CELLS" arrayTypeRef="CELL"><DimensionList><Dimension>
{fixed("StartingIndex", 0)}{dynamic("EndingIndex", "N", 'intercept="-1"')}
</Dimension></DimensionList></ArrayParameterType>"""
NAME = """<StringParameterType name="NAME"><StringDataEncoding><SizeInBits>
<TerminationChar>05</TerminationChar></SizeInBits></StringDataEncoding></StringParameterType>"""
ELABORATE = mission(
    MODE + integer("N") + integer("T", ALARM) + CELLS + NAME,
    entry("MODE")
    + entry("N", when("IncludeCondition", "MODE", "ON"))
    + entry("NAME")
    + entry("CELLS")
    + entry("T", f"<RepeatEntry>{fixed('Count', 2)}</RepeatEntry>"),
)
