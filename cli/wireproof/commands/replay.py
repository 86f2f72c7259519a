"""`wireproof replay`."""

from pathlib import Path

import typer
from rich.console import Console
from rich.text import Text

from wireproof.commands.saved import opened
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.options.command_line import check_command
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.running.replay import replay
from wireproof_reports.model import Status
from wireproof_reports.saved_failure import load_failure
from wireproof_reports.summary import one_line
from wireproof_reports.terminal import print_failures


def run_replay(file: Path, arguments: list[str], *, trust: bool) -> None:
    saved = opened(load_failure, file)
    suite, before = load_suite(saved.suite), saved.result
    console = Console(highlight=False, markup=False, soft_wrap=True)

    def run(given: CheckOptions) -> None:
        again = replay(suite, saved, given, trust=trust, tell=lambda remark: console.print(one_line(remark)))
        now = again.result
        if again.still_failing:
            print_failures(again.report, now, console)
            word, colour = "STILL FAILING", "red"
            detail = (
                "as before"
                if now.message == before.message
                else (f"with another message than the saved one: {before.message}")
            )
        elif now.status is Status.PASSED:
            word, colour, detail = "FIXED", "green", "passes on the saved inputs"
        else:
            word, colour, detail = "FIXED", "green", f"no longer applies: {now.message}"
        console.print(Text(word, f"bold {colour}") + " " + one_line(f"{before.key} {detail}"))
        raise typer.Exit(1 if again.still_failing else 0)

    check_command(suite.options, suite.help, run)(arguments, prog_name=f"wireproof replay {file}")
