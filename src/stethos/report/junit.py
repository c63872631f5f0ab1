"""JUnit XML, which continuous-integration servers display: a test case for each requirement."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from stethos._base.files import file_name
from stethos.fleet import Fleet
from stethos.monitor import Result, wording

_COUNTED = {
    "tests": "testcase",
    "failures": "*/failure",
    "errors": "*/error",
    "skipped": "*/skipped",
}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit(result: Result, strict: bool = False, explained: int | None = 10) -> str:
    """One run as a test suite. A requirement that is not decided is an error."""
    suite = Element("testsuite", name=file_name(result.log_name))
    # Jenkins takes all before a class's last dot for its package.
    classname = "stethos." + re.sub(r"\W+", "_", Path(result.program.source).stem).strip("_")
    explanations = result.explain(explained)
    not_decided = {outcome.name for outcome in result.not_decided}
    for name, outcome in result.items():
        case = SubElement(suite, "testcase", name=name, classname=classname)
        if outcome.is_plain_pass:
            continue
        tag = "error" if name in not_decided else "skipped"
        tag = "failure" if strict or outcome.status == "fail" else tag
        detail = SubElement(case, tag, message=f"{outcome.status}: {wording.verdict(outcome)}")
        lines = wording.violations(result, outcome, explanations[name])
        detail.text = "\n".join([outcome.requirement.text, *lines])
    if not (result.is_covered or not_decided):
        case = SubElement(suite, "testcase", name="the log decides", classname=classname)
        SubElement(case, "error", message=wording.doubt(result))
    return _document([suite])


def fleet_junit(fleet: Fleet) -> str:
    """A suite for each log of a fleet that kept `junit` as its digest."""
    errors = {flight.log: flight.error for flight in fleet.flights}
    errors |= dict.fromkeys(fleet.unjudged, "it may be a log, and was passed over")
    digests = {flight.log: flight.digest for flight in fleet.flights}
    suites = []
    for log, error in errors.items():
        if error:
            suite = Element("testsuite", name=log)
            case = SubElement(suite, "testcase", name="the log is read", classname="stethos.logs")
            SubElement(case, "error", message=error)
        else:
            (suite,) = fromstring(digests[log].encode())
            suite.set("name", log)
        suites.append(suite)
    return _document(suites)


def _document(suites: list[Element]) -> str:
    root = Element("testsuites")
    for suite in suites:
        for key, path in _COUNTED.items():
            suite.set(key, str(len(suite.findall(path))))
    for key in ("tests", "failures", "errors"):
        root.set(key, str(sum(int(suite.attrib[key]) for suite in suites)))
    root.extend(suites)
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
