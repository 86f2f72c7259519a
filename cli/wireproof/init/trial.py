"""Reads a target's files as a run would, so that nothing is written that `wireproof check` refuses."""

import tempfile
from pathlib import Path

from wireproof.init.plan import Settings, as_yaml
from wireproof_conformance.engine.running.examining import judging
from wireproof_conformance.engine.running.project_file import load_project
from wireproof_protos.errors import InputError


def refusals(settings: Settings) -> dict[str, str]:
    """Why each case cannot run, or an empty text if it can. Raises InputError if the target as a whole cannot."""
    # A project's paths start from its file, so the draft has to stand in the folder.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=".", prefix=".wireproof-draft-") as draft:
        draft.write(as_yaml(settings))
        draft.flush()
        path = Path(Path(draft.name).name)
        try:
            [target] = load_project(path).targets
        except InputError as error:
            raise InputError(str(error).removeprefix(str(path)).lstrip(":0123456789 ")) from None
    found = {}
    for case in target.cases:
        found[case.name] = case.refusal
        try:
            if not case.refusal:
                with judging(target.suite, case.options):
                    pass
        except InputError as error:
            found[case.name] = str(error)
    return found


def refusal(settings: Settings) -> str:
    """The first, if there is any."""
    try:
        return next(filter(None, refusals(settings).values()), "")
    except InputError as error:
        return str(error)
