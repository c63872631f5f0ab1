"""JUnit XML, which continuous-integration servers display: a test case for each requirement."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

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
    root = Element(
        "testsuites", {key: suite.attrib[key] for key in ("tests", "failures", "errors")}
    )
    root.append(suite)
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
