"""JUnit XML, which continuous-integration servers display: a test case for each requirement."""

import re
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from stethos.monitor import Result
from stethos.report import wording

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit(result: Result, strict: bool = False, explained: int | None = 10) -> str:
    suite = Element("testsuite", name=result.log_name, tests=str(len(result)), errors="0")
    explanations = result.explain(explained)
    for name, outcome in result.items():
        case = SubElement(suite, "testcase", name=name, classname=result.program.source)
        if outcome.status != "pass":
            tag = "failure" if strict or outcome.status == "fail" else "skipped"
            detail = SubElement(case, tag, message=f"{outcome.status}: {wording.verdict(outcome)}")
            lines = wording.violations(result, outcome, explanations[name])
            detail.text = "\n".join([outcome.requirement.text, *lines])
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    return _document([suite])


def joined(documents: Iterable[str], errors: Mapping[str, str]) -> str:
    """Several logs' documents as one, with a suite for each log that could not be read."""
    suites = [suite for each in documents for suite in fromstring(each.encode())]
    for log, message in errors.items():
        suites.append(Element("testsuite", name=log, tests="1", failures="0", errors="1"))
        SubElement(
            SubElement(suites[-1], "testcase", name="the log is read"), "error", message=message
        )
    return _document(suites)


def _document(suites: list[Element]) -> str:
    keys = ("tests", "failures", "errors")
    root = Element(
        "testsuites", {k: str(sum(int(each.attrib[k]) for each in suites)) for k in keys}
    )
    root.extend(suites)
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
