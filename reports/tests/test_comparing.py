"""Two runs against each other, and several side by side."""

import pytest

from wireproof_reports import diff, matrix
from wireproof_reports.model import Gate, Implementation, Report, Result


def report_of(suite="demo", **statuses):
    results = [Result(id=id_, level="MUST", status=status) for id_, status in statuses.items() if status]
    return Report(suite=suite, target="t", seed=0, results=results)


@pytest.mark.parametrize(
    ("before", "after", "kinds", "worse"),
    [
        ("passed", "passed", [], False),
        ("failed", "failed", [], False),
        ("passed", "failed", ["regression"], True),
        ("not-run", "failed", ["regression"], True),
        (None, "failed", ["regression"], True),
        ("passed", "not-run", ["lost-coverage"], True),
        ("passed", "unsupported", ["lost-coverage"], True),
        ("passed", None, ["lost-coverage"], True),
        ("failed", "inconclusive", ["lost-coverage"], True),
        ("failed", "passed", ["fixed"], False),
        ("not-run", "passed", ["newly-passed"], False),
        ("failed", "unsupported", ["other"], False),
    ],
)
def test_what_a_change_counts_as(before, after, kinds, worse):
    found = diff.compare(report_of(A=before), report_of(A=after))

    assert ([change.kind for change in found.changes], found.worse) == (kinds, worse)


def test_a_regression_in_one_case_shows_though_another_failed_before(report, project):
    def broken(result):
        return result.model_copy(
            update={"cases": [p.model_copy(update={"status": result.status}) for p in result.cases]}
        )

    after = project.model_copy(update={"results": [broken(r) if r.id == "D-TAG-002" else r for r in project.results]})

    assert [change.result.key for change in diff.compare(project, after).changes] == ["D-TAG-002@fine"]
    assert [change.result.key for change in diff.compare(report, project).changes] == ["D-NET-002"]


def test_a_matrix_has_a_table_for_each_suite_and_claims_nothing_that_a_report_lacks():
    explained = report_of(A="failed", B="passed").model_copy(update={"gate": Gate(excused={"A": "Known: by design."})})
    reports = {"new": explained, "other": report_of("other", X="passed"), "old": report_of(A="passed")}
    columns = [matrix.Column(Implementation(name=name, version="1.0"), report) for name, report in reports.items()]

    demo, other = matrix.tables(columns)

    assert [[cell and cell.status for cell in row.cells] for row in demo.rows] == [
        ["failed", "passed"],
        ["passed", None],
    ]
    assert [column.implementation.name for column in other.columns] == ["other"]
    assert "| A | MUST |  | FAILED | passed |" in matrix.render_markdown(columns)
    assert "<strong>new:</strong> Known: by design." in matrix.render_html(columns)
