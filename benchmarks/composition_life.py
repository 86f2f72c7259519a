"""A whole life in `wireproof check composition`, beside one `crossplane render` for each of its reconciles.

Run it once with --install, and then under interop/loopback-only.
"""

import contextlib
import itertools
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from interop.crossplane.installs import CROSSPLANE, CROSSPLANE_CLI, GO_FUNCTIONS
from wireproof_conformance.composition.life.record import Reconcile, Theme
from wireproof_conformance.composition.options import CompositionOptions
from wireproof_conformance.composition.samples import APIS, SAMPLES
from wireproof_conformance.composition.session import CompositionSession
from wireproof_conformance.composition.suite import SUITE
from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.running.examining import judging
from wireproof_conformance.engine.sockets import free_address, refusal, wait_for
from wireproof_protos.address import Address
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import merged
from wireproof_reports.files import load_report

WIREPROOF = str(Path(sys.executable).with_name("wireproof"))
GOAL = 1.0
MANY_RESOURCES = 10


@dataclass(frozen=True)
class Case:
    name: str
    function: Sequence[str]
    composite: Object
    composition: Object
    xrd: Path | None = None


def cases() -> Iterator[Case]:
    composition, composite = yaml.safe_load_all((SAMPLES / "correct.yaml").read_text())
    yield Case(
        "the sample, on the reference", shlex.split(reference_command("crossplane")), composite, composition, APIS
    )
    yield go_example("function-go-templating", "functions/getComposedResource")
    yield (patching := go_example("function-patch-and-transform", "."))
    [step] = patching.composition["spec"]["pipeline"]
    copies = [step["input"]["resources"][0] | {"name": f"copy-{number}"} for number in range(MANY_RESOURCES)]
    larger = merged(patching.composition, {"spec": {"pipeline": [merged(step, {"input": {"resources": copies}})]}})
    yield Case(f"the same with {MANY_RESOURCES} resources", patching.function, patching.composite, larger)


def go_example(function: str, example: str) -> Case:
    folder = GO_FUNCTIONS.folder / function
    composite, composition = (
        yaml.safe_load((folder / "source/example" / example / name).read_text())
        for name in ("xr.yaml", "composition.yaml")
    )
    return Case(f"an example of {function}", [str(folder / function)], composite, composition)


def written(path: Path, *documents: Object) -> Path:
    path.write_text(yaml.safe_dump_all(documents))
    return path


def timed(argv: Sequence[object], *, may_fail: bool) -> float:
    began = time.perf_counter()
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True)
    if done.returncode not in ((0, 1) if may_fail else (0,)):
        raise RuntimeError(done.stderr)
    return time.perf_counter() - began


def life_of(xr: Path, composition: Path, xrd: Path | None, address: Address) -> list[Reconcile]:
    options = CompositionOptions(xr=xr, composition=composition, xrd=xrd, function=[f"*={address}"])
    with judging(SUITE, options) as judge:
        assert isinstance(judge.session, CompositionSession)
        judge.session.open()
        return [record for chapter in judge.session.life.told(*Theme) for record in chapter]


def measure(case: Case, address: Address, folder: Path) -> tuple[int, float, float]:
    """The reconciles, our seconds and those of render. We run before, between and after, and our mean counts."""
    xr, composition = (
        written(folder / "xr.yaml", case.composite),
        written(folder / "composition.yaml", case.composition),
    )
    ours: list[object] = [WIREPROOF, "check", "composition", "--xr", xr, "--composition", composition]
    ours += [f"--function=*={address}", "--out", folder / "report", *(["--xrd", case.xrd] if case.xrd else [])]
    our_seconds = [timed(ours, may_fail=True)]
    count = int(load_report(folder / "report").cases[0].facts["life"].split()[-2])

    runtime = "render.crossplane.io/runtime"
    notes = {runtime: "Development", f"{runtime}-development-target": str(address)}
    names = {step["functionRef"]["name"] for step in case.composition["spec"]["pipeline"]}
    function = {"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "spec": {"package": "localhost/running:v1"}}
    functions = written(
        folder / "functions.yaml", *(function | {"metadata": {"name": n, "annotations": notes}} for n in names)
    )
    their_seconds = 0.0
    # The reconciles of a second XR are in no chapter, so the first ones are rendered again in their place.
    for number, record in zip(range(count), itertools.cycle(life_of(xr, composition, case.xrd, address))):
        state = written(folder / "state.yaml", record.before.composite)
        observed = written(folder / "observed.yaml", *(each.stored for each in record.before.resources.values()))
        render: list[object] = [CROSSPLANE_CLI.folder / "crossplane", "render", state, composition, functions]
        render += ["--crossplane-binary", CROSSPLANE.folder / "crossplane", "--observed-resources", observed]
        their_seconds += timed(render, may_fail=record.failure is not None)
        if number in (count // 2, count - 1):
            our_seconds.append(timed(ours, may_fail=True))
    return count, sum(our_seconds) / len(our_seconds), their_seconds


def main() -> int:
    if sys.argv[1:] == ["--install"]:
        for program in (CROSSPLANE, CROSSPLANE_CLI, GO_FUNCTIONS):
            program.install()
        return 0
    ratios = []
    for case in cases():
        with contextlib.ExitStack() as stack:
            address = free_address()
            stack.callback(Process([*case.function, "--insecure", "--address", str(address)]).stop)
            wait_for(lambda: not refusal(address), 60)  # noqa: B023
            count, ours, theirs = measure(case, address, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        ratios.append(ours / theirs)
        print(f"{case.name:45} {count:4} reconciles  {ours:6.2f} s  render {theirs:6.2f} s  ratio {ratios[-1]:.2f}")
    print(f"goal: every ratio below {GOAL:g}")
    return 0 if max(ratios) < GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
