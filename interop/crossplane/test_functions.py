"""The whole suite against each real function. Its baseline gives the evidence for every known failure."""

import shlex
import subprocess
from pathlib import Path

import pytest

from interop.checking import check
from interop.crossplane.installs import (
    GO_FUNCTION_PINS,
    GO_FUNCTIONS,
    PYTHON_SDK,
    PYTHON_SDK_PIN,
    PYTHONIC,
    PYTHONIC_PIN,
    SOURCES,
    TYPESCRIPT_SDK,
    TYPESCRIPT_SDK_PIN,
)
from wireproof_reports.model import Status

HERE = Path(__file__).parent
CASES = HERE / "cases"

NAMES = {
    "python-sdk": ("Python SDK", PYTHON_SDK_PIN.rpartition("==")[2]),
    "pythonic": ("function-pythonic", PYTHONIC_PIN.rpartition("==")[2]),
    "typescript-sdk": ("TypeScript SDK", TYPESCRIPT_SDK_PIN.rpartition("@")[2]),
    **{name.removeprefix("function-"): (name, pin.removeprefix("v")) for name, pin in GO_FUNCTION_PINS.items()},
}

# They all try port 9443.
pytestmark = pytest.mark.xdist_group("crossplane-default-port")


def check_function(name, program, *options):
    command = shlex.join(map(str, program)) + " --address {address}"
    baseline = HERE / "baselines" / f"{name}.yaml"
    arguments = ("--exec", command, "--default-port", "--no-operations", "--level", "should", "--baseline", baseline)
    report = check("crossplane", *arguments, *options, publish_as=f"crossplane-{name}", implementation=NAMES[name])
    assert report.gate.problems == []
    return {result.id for result in report.having(Status.FAILED)}


def own_case(composition):
    return (
        *("--xr", CASES / "xr.yaml", "--composition", CASES / composition),
        *("--required-resources", CASES / "required.yaml", "--observed-resources", CASES / "observed.yaml"),
    )


def test_the_python_sdk_mixes_tls_and_plaintext():
    program = [PYTHON_SDK.folder / "bin/python", SOURCES / "bucket.py"]

    assert check_function("python-sdk", program, *own_case("bucket.yaml")) == {"XFN-CFG-006"}


def test_pythonic():
    program = [PYTHONIC.folder / "env/bin/function-pythonic", "grpc"]

    assert check_function("pythonic", program, *own_case("pythonic.yaml")) == set()


def test_the_typescript_sdk_serves_any_client():
    program = ["node", TYPESCRIPT_SDK.folder / "bucket.mjs"]

    failed = check_function("typescript-sdk", program, *own_case("bucket.yaml"), "--tls-flag=--tls-server-certs-dir")

    assert failed == {"XFN-CFG-004", "XFN-CFG-005", "XFN-TLS-001", "XFN-TLS-003", "XFN-TLS-004"}


@pytest.mark.parametrize(("name", "example"), [("patch-and-transform", "."), ("go-templating", "extra-resources")])
def test_the_go_functions_lose_the_readiness_of_the_composite(name, example):
    folder = GO_FUNCTIONS.folder / f"function-{name}"
    files = folder / "source/example" / example
    options = ["--xr", files / "xr.yaml", "--composition", files / "composition.yaml"]
    options += [f"--required-resources={path}" for path in files.glob("extraResources.yaml")]

    assert check_function(name, [folder / f"function-{name}"], *options) == {"XFN-DES-006"}


@pytest.mark.parametrize("order", [("ours", "theirs"), ("theirs", "ours")])
def test_wireproof_and_the_python_sdk_share_a_process(order):
    imports = {
        "ours": "import wireproof_conformance.crossplane.suite; from wireproof_protos.pb import crossplane as ours",
        "theirs": "import crossplane.function.runtime, crossplane.function.proto.v1.run_function_pb2 as theirs",
    }
    exchange = (
        "sent = ours.RunFunctionRequest(input={'size': 3}).SerializeToString()\n"
        "print(theirs.RunFunctionRequest.FromString(sent).input['size'])"
    )
    python = PYTHON_SDK.folder / "bin/python"
    code = "\n".join([*(imports[name] for name in order), exchange])

    assert subprocess.check_output([python, "-c", code], text=True) == "3.0\n"
    assert subprocess.run([python, "-m", "pip", "check"]).returncode == 0
