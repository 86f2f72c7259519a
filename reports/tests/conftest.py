import pytest

from wireproof_reports.cases import combine
from wireproof_reports.gate import decide
from wireproof_reports.model import Case, Failure, Log, Report, Result, Status, Step

HOSTILE = (
    "</pre><script>window.owned = 1</script><img src=x onerror='window.owned = 1'> | ``` [a](b) \x1b[2J\x00\n::error::x"
    " ##[error]y ##vso[task.complete] ##teamcity[z] \x9b2J \u202e\r ]]> @someone"
)


@pytest.fixture
def report():
    """One result of each status, with a target's text wherever a target can put it."""
    failure = Failure(
        subject="The tag",
        expected='"abc"',
        received=HOSTILE,
        exchange=[
            Step(direction="sent", title="a request", body='{"tag": "abc"}'),
            Step(direction="received", title=HOSTILE, body=HOSTILE),
        ],
        counterexample={"a": [None]},
        repeat="wireproof check demo localhost:1 --only D-TAG-002",
    )
    results = [
        Result(id="D-NET-001", area="Network", level="MUST", status="passed", text="It answers."),
        Result(id="D-NET-002", area="Network", level="MAY", status="unsupported", message="It has no v2."),
        Result(
            id="D-NET-003", area="Network", level="MUST", status="not-run", message="It writes.", option="--disposable"
        ),
        Result(id="D-TAG-001", area="Tags", level="SHOULD", status="failed", message="Too long."),
        Result(id="D-TAG-002", area="Tags", level="MUST", status="failed", message=HOSTILE, failure=failure),
        Result(id="D-TAG-003", area="Tags", level="MUST", status="not-run", blocked_by="D-TAG-002"),
        Result(id="D-TAG-004", area="Tags", level="SHOULD", status="inconclusive", message=HOSTILE),
    ]
    logs = [Log(command="server", ending="exited with status 1", output=HOSTILE)]
    report = Report(suite="demo", target="localhost:1", seed=3, results=results, notes=[HOSTILE], logs=logs)
    return report.model_copy(update={"gate": decide(report)})


@pytest.fixture
def project(report):
    """The same in two cases, one of them with a hostile name, and a third in which everything passes."""
    results = [result.model_copy(update={"status": Status.PASSED, "failure": None}) for result in report.results]
    reports = {"basic": report, HOSTILE: report, "fine": report.model_copy(update={"results": results})}
    runs = [
        (Case(name=name, suite="demo", command=HOSTILE, facts={HOSTILE: HOSTILE}), r) for name, r in reports.items()
    ]
    whole = combine(runs, [result.model_copy(update={"case": case.name}) for case, r in runs for result in r.results])
    return whole.model_copy(update={"gate": decide(whole), "suite": HOSTILE, "title": "demo"})
