"""The target of the `composition` suite."""

import glob
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from wireproof.init.manifests import Manifests
from wireproof.init.plan import Plan, Program, Settings
from wireproof.init.trial import refusal, refusals
from wireproof_conformance.composition.inputs.manifests import name_of
from wireproof_reference.crossplane.objects import dig, text
from wireproof_reports.summary import counted, some


def add_compositions(plan: Plan, manifests: Manifests, own: Mapping[str, Program]) -> None:
    repository = manifests.repository
    # Without an XRD, a function's Compositions only show how to call it.
    if plan.targets and not repository.definitions:
        plan.notes += [f"The function is not checked with this example: {error}" for error in manifests.refused]
        return
    if repository.compositions:
        unreadable = (error for error in repository.unreadable.values() if error not in manifests.refused)
        plan.notes += [f"This cannot be read, and is passed over: {error}" for error in unreadable]
    if manifests.problem:
        if repository.compositions:
            plan.notes.append(f"The Compositions are left out: {manifests.problem}")
        return
    settings: Settings = {"suite": "composition", "paths": ["."]}
    settings |= {"exclude": manifests.excluded} if manifests.excluded else {}
    settings |= {"exec": {name: program.command for name, program in own.items()}} if own else {}
    images = {name: image for name, image in _images(manifests) if name in manifests.called and name not in own}
    settings |= {"image": images} if images else {}

    refused = refusals(settings)
    if any(refused.values()) and _runnable(helped := refusals(settings | {"reference": True})) > _runnable(refused):
        settings["reference"], refused = True, helped
        plan.notes.append(
            "A function's image is not named here, so wireproof's own function stands in for patch-and-transform and "
            "auto-ready. To run the real ones, add a functions.yaml and remove `reference: true`."
        )
    elif packaged := sorted({*map(name_of, manifests.functions), *images} & {*manifests.called} - {*own}):
        plan.notes.append(f"These functions run from their images, which needs Docker or Podman: {some(packaged)}.")

    files = [*(each.path for each in repository.examples), *repository.unreadable]
    left_out = {_file_of(case, files): problem for case, problem in refused.items() if problem}
    plan.notes += [f"This cannot run, and is excluded: {_placed(path, problem)}" for path, problem in left_out.items()]
    settings |= {"exclude": [*manifests.excluded, *map(glob.escape, map(str, left_out))]} if left_out else {}
    if not _runnable(refused) or (left_out and refusal(settings)):
        plan.notes.append("The Compositions are left out, since no example of theirs can run.")
        return
    used = {name_of(pair.composition) for pair in manifests.pairs}
    if unused := sorted({*map(name_of, repository.compositions)} - used):
        plan.notes.append(f"These Compositions are not checked until you add an example XR: {some(unused)}.")
    cases = len(refusals(settings) if left_out else refused)
    plan.found.append(f"{counted(len(repository.compositions), 'Composition')}, with {counted(cases, 'example')}")
    plan.add_target("compositions", settings)


def _placed(path: Path, problem: str) -> str:
    return problem if problem.startswith(str(path)) else f"{path}: {problem}"


def _runnable(refused: Mapping[str, str]) -> int:
    return list(refused.values()).count("")


def _file_of(case: str, files: list[Path]) -> Path:
    """A case's name begins with that of its file."""
    fitting = (path for path in files if re.match(rf"{re.escape(str(path.with_suffix('')))}($|[/+])", case))
    return max(fitting, key=lambda path: len(path.parts), default=Path(case))


def _images(manifests: Manifests) -> Iterator[tuple[str, str]]:
    """For the functions that a run would not start by itself."""
    declared = set(map(name_of, manifests.functions))
    for configuration in manifests.packages("Configuration"):
        dependencies = dig(configuration.data, "spec", "dependsOn")
        for each in dependencies if isinstance(dependencies, list) else ():
            package, version = text(each, "function") or text(each, "package"), text(each, "version")
            # Crossplane names a dependency after its path in the registry. A range of versions is no tag.
            if (name := "-".join(package.split("/")[1:])) not in declared and re.fullmatch(r"v\d[\w.-]*", version):
                yield name, f"{package}:{version}"
    # In CI, nothing listens at the address of a function in Development mode.
    for function in manifests.in_development():
        if "/" in (package := text(function.data, "spec", "package")):
            yield name_of(function), package
