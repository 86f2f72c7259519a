"""The step of action.yml: `wireproof check` with arguments from the environment, and the step's outputs."""

import os
import secrets
import shlex
import sys
from pathlib import Path

from wireproof.commands.check import output_of
from wireproof.main import COULD_NOT_RUN, main
from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports.files import load_report


def run_step() -> int:
    outputs = {"gate": "could-not-run"}
    try:
        # As in a shell, a backslash at the end of a line joins it to the next.
        arguments = shlex.split(os.environ.get("WIREPROOF_ARGUMENTS", "").replace("\\\n", " "))
    except ValueError as error:
        print(f"wireproof: the input `arguments`: {str(error).lower()}. Check its quotes.", file=sys.stderr)
        status = COULD_NOT_RUN
    else:
        status, out = _check(arguments), output_of(arguments)
        if OutFolder(out).is_ours("report.json"):
            outputs |= {"verdict": load_report(out).verdict, "report": str(out.resolve())}
            outputs["gate"] = {0: "passed", 1: "failed"}.get(status, "could-not-run")
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        for name, value in outputs.items():
            end = secrets.token_hex(16)
            print(f"{name}<<{end}\n{value}\n{end}", file=file)
    return status


def _check(arguments: list[str]) -> int:
    sys.argv = ["wireproof", "check", *arguments]
    try:
        main()
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0


if __name__ == "__main__":
    sys.exit(run_step())
