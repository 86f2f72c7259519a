"""`wireproof selftest`: each defect of a reference against the checks that should catch it."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from wireproof.commands.defects import defects_of, suites_with_defects
from wireproof.commands.listing import print_table
from wireproof.commands.progress import progress_bar
from wireproof_conformance.engine.authoring.requirements import MAY
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.process.forking import fork_own_servers
from wireproof_conformance.engine.running.one_target import check
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts
from wireproof_reports.model import Level, Status


@dataclass(frozen=True)
class Catch:
    suite: str
    defect: str
    caught_by: list[str]
    missed_by: dict[str, str]
    """What each check that should have caught it said instead."""


def try_defect(suite_name: str, defect_name: str, *, full: bool = False) -> Catch:
    suite, defect = load_suite(suite_name), defects_of(suite_name)[defect_name]
    with tempfile.TemporaryDirectory(prefix="wireproof-") as out:
        only = None if full else list(defect.breaks)
        report = check(suite, suite.options(reference=True, defect=defect_name, only=only, out=Path(out)))
    if report.interrupted:
        raise KeyboardInterrupt
    # A MAY never fails: its check notices that the feature is gone.
    noticed = [r for r in report.results if r.level is Level.MAY and r.status is Status.UNSUPPORTED]
    caught = [r.id for r in (*report.having(Status.FAILED), *(r for r in noticed if r.id in defect.breaks))]
    missed = {id_: f"{report[id_].status} {report[id_].message}".strip() for id_ in defect.breaks if id_ not in caught}
    return Catch(suite_name, defect_name, caught, missed)


def requirements_without_a_defect(suite_name: str) -> list[str]:
    """Of those that can fail, which a MAY cannot."""
    broken = {id_ for defect in defects_of(suite_name) for id_ in defect.breaks}
    return [each.id for each in load_suite(suite_name).requirements if each.level is not MAY and each.id not in broken]


def run_selftest(only: str | None, globs: list[str], *, full: bool, quick: bool, jobs: int) -> int:
    suites = [only] if only else suites_with_defects()
    named = [(s, d) for s in suites for d in defects_of(s) if any(fnmatchcase(d.name, g) for g in globs)]
    chosen = [(suite, defect) for suite, defect in named if not (quick and defect.slow)]
    if not chosen:
        raise InputError("no defect is selected. `wireproof list defects` shows their names.")

    # gRPC does not survive a fork. Long waits start first, so that they overlap with the rest.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), fork_own_servers)
    try:
        futures = {
            (suite, defect.name): pool.submit(try_defect, suite, defect.name, full=full)
            for suite, defect in sorted(chosen, key=lambda pair: not pair[1].slow)
        }
        with progress_bar(len(futures), "defects") as progress:
            for future in futures.values():
                interrupts.wait(future)
                progress.advance(progress.task_ids[0])
    finally:
        pool.shutdown(cancel_futures=True)

    catches = [futures[suite, defect.name].result() for suite, defect in chosen]
    rows = [
        [
            catch.defect,
            catch.suite,
            catch.caught_by,
            [f"MISSED by {id_}: {said}" for id_, said in catch.missed_by.items()],
        ]
        for catch in catches
    ]
    print_table(("defect", "suite", "caught by", ""), rows)
    caught = sum(not catch.missed_by for catch in catches)
    left_out = f" --quick left out {len(named) - len(chosen)}." if len(named) > len(chosen) else ""
    print(f"\n{caught} of {len(catches)} defects were caught by every check that they name.{left_out}")
    for suite in suites:
        if bare := requirements_without_a_defect(suite):
            print(f"No defect of {suite} breaks {', '.join(bare)}.")
    return 0 if caught == len(catches) else 1
