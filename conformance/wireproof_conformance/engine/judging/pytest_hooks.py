"""Puts pytest's run of the checks in the hands of a Judge."""

from collections.abc import Callable, Generator

import pytest

from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.engine.authoring.requirements import Requirement, requirement_of, running_order
from wireproof_conformance.engine.authoring.run import Run
from wireproof_conformance.engine.authoring.suite import Session
from wireproof_conformance.engine.judging.judge import Judge
from wireproof_reports.model import Status
from wireproof_reports.summary import explanation, failure_rows, one_line


def _requirement(item: pytest.Item) -> Requirement | None:
    return requirement_of(getattr(item, "function", None))


class CheckPlugin:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._error: BaseException | None = None

    @pytest.fixture
    def session(self) -> Session:
        return self._judge.session

    @pytest.fixture
    def run(self) -> Run:
        return self._judge.run

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        order = {r.id: place for place, r in enumerate(running_order(self._judge.suite.catalogue))}
        items[:] = [item for item in items if not ((own := _requirement(item)) and self._judge.is_settled(own))]
        items.sort(key=lambda item: order.get(r.id, -1) if (r := _requirement(item)) else -1)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """One report for a check, made after its teardown, since that can still show a lost target."""
        requirement = _requirement(item)
        if requirement is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._error = None
        self._phase(lambda: item.ihook.pytest_runtest_setup(item=item))
        if self._error is None:
            self._phase(lambda: item.ihook.pytest_runtest_call(item=item))
        self._phase(lambda: item.ihook.pytest_runtest_teardown(item=item, nextitem=nextitem))
        item.funcargs = None  # type: ignore[attr-defined]  # As pytest does, or fixtures would outlive their check.
        if self._judge.stopped:
            raise KeyboardInterrupt
        item.ihook.pytest_runtest_logreport(report=self._report(item, requirement))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        if requirement := _requirement(item):
            self._judge.begin(requirement)
        yield

    def _phase(self, hook: Callable[[], object]) -> None:
        try:
            hook()
        except pytest.exit.Exception:
            raise
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            self._error = self._error or error

    def _report(self, item: pytest.Item, requirement: Requirement) -> pytest.TestReport:
        result = self._judge.finish(requirement, self._error)
        own_fault = self._error is not None and not isinstance(self._error, Outcome)
        report = pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "call", duration=result.seconds)
        if result.status is Status.FAILED or own_fault:
            rows = failure_rows(result.failure) if result.failure else [("because", result.message)]
            report.outcome = "failed"
            report.longrepr = "\n".join(
                [
                    f"{result.id} ({result.level}) {result.text}",
                    *(f"  {k:<15} {one_line(v)}" for k, v in rows),
                ]
            )
        elif result.status is not Status.PASSED:
            report.outcome = "skipped"
            reason = one_line(f"{result.id} {result.status}: {explanation(result)}")
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, reason)
        return report
