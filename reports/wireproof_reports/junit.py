"""A report as JUnit XML. A test case fails exactly when it fails the gate."""

from xml.etree import ElementTree as Xml

from wireproof_reports import summary
from wireproof_reports.model import Problem, Report, Result, Status


def render_junit(report: Report) -> str:
    suite = Xml.Element("testsuite", name=summary.one_line(f"wireproof.{report.suite}"), time=f"{report.seconds:.3f}")
    properties = Xml.SubElement(suite, "properties")
    for name in ("verdict", "coverage", "target", "seed"):
        Xml.SubElement(properties, "property", name=name, value=summary.one_line(str(getattr(report, name))))

    problems = {p.key if p.id else f"{p.kind} {p.case}".strip(): p for p in report.gate.problems}
    for result in report.parts:
        _add_result(suite, report, result, problems.pop(result.key, None))
    for name, problem in problems.items():
        case = Xml.SubElement(
            suite, "testcase", classname=summary.one_line(f"{report.suite}.gate"), name=summary.one_line(name)
        )
        Xml.SubElement(case, "failure", type=problem.kind, message=summary.one_line(problem.message))
    return junit_document(suite)


def junit_document(suite: Xml.Element) -> str:
    """The file for one testsuite element, with its totals filled in."""
    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    counts = {name: str(len(suite.findall(path))) for name, path in totals.items()}
    suite.attrib.update(counts)
    root = Xml.Element("testsuites", counts)
    root.append(suite)
    Xml.indent(root)
    return Xml.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _add_result(suite: Xml.Element, report: Report, result: Result, problem: Problem | None) -> None:
    case = Xml.SubElement(
        suite,
        "testcase",
        classname=summary.one_line(f"{report.suite}.{result.area}"),
        name=summary.one_line(f"{result.key} ({result.level}) {result.text}"),
        time=f"{result.seconds:.3f}",
    )
    message = summary.explanation(result)
    if problem:
        message = message if problem.kind == "failure" else f"{result.id} {problem.message}. {message}"
        outcome = Xml.SubElement(case, "failure", type=problem.kind, message=summary.one_line(message))
    elif result.status is Status.PASSED:
        return
    else:
        state = f"{result.status}"
        if result.status is Status.FAILED:
            state += f" ({report.gate.excused.get(result.key, 'below the level of the gate')})"
        outcome = Xml.SubElement(case, "skipped", message=summary.one_line(f"{state}: {message}"))
    if result.failure:
        rows = [f"{label}: {text}" for label, text in summary.failure_rows(result.failure)]
        outcome.text = summary.printable("\n".join([*rows, "", summary.exchange_text(result.failure)]))
