"""A small satellite's XTCE, and its packets."""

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
