"""Crossplane itself, and the real functions and SDKs."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

from interop.cache import Program, conda_environment, pip_install, run, virtual_environment
from interop.checking import ROOT

SOURCES = Path(__file__).parent / "programs"

CROSSPLANE_PIN = "v2.4.3"
CROSSPLANE_CLI_PIN = "v2.5.0"
PYTHON_SDK_PIN = "crossplane-function-sdk-python==0.15.1"
PYTHONIC_PIN = "crossplane-function-pythonic==0.6.3"
TYPESCRIPT_SDK_PIN = "@crossplane-org/function-sdk-typescript@0.7.0"
GO_FUNCTION_PINS = {"function-patch-and-transform": "v0.11.3", "function-go-templating": "v0.13.3"}
# The functions name crossplane-runtime v2.4.2 and Go 1.26.11, which not every module proxy and machine has.
GO_RUNTIME_PIN = "github.com/crossplane/crossplane-runtime/v2@v2.5.0-rc.0.0.20260928191606-9420ba2f1717"
GO_LANGUAGE_VERSION = "1.26.0"
# Those of Crossplane 2.4.3.
YAML_PINS = ("sigs.k8s.io/yaml@v1.6.0", "go.yaml.in/yaml/v2@v2.4.4")


def _python_sdk(folder: Path) -> None:
    """wireproof goes into the same environment, to show that the two can share one."""
    virtual_environment(folder, PYTHON_SDK_PIN, "--editable", str(ROOT))


def _pythonic(folder: Path) -> None:
    conda_environment(folder / "env", "python=3.12", "pip")
    pip_install(folder / "env", PYTHONIC_PIN)


def _typescript_sdk(folder: Path) -> None:
    run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--loglevel=error", TYPESCRIPT_SDK_PIN)
    shutil.copy(SOURCES / "bucket.mjs", folder)


def _module_source(module: str, folder: Path) -> Path:
    """A copy that can be edited, unlike the one in Go's cache."""
    # Go fetches and verifies the archive even where it then finds itself too old for it.
    download = subprocess.run(["go", "mod", "download", "-json", module], cwd=folder, stdout=subprocess.PIPE)
    details = json.loads(download.stdout)
    if "Zip" not in details:
        raise RuntimeError(f"cannot download {module}: {details.get('Error')}")
    with zipfile.ZipFile(details["Zip"]) as archive:
        archive.extractall(folder)
    return (folder / module).rename(folder / "source")


def _go_build(source: Path, output: Path, *arguments: str) -> None:
    # Without optimisation and debug data, the large Kubernetes packages compile much faster.
    flags = ("-mod=mod", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w")
    run("go", "build", *flags, "-o", output, *arguments, cwd=source, env={"CGO_ENABLED": "0"})


def _go_function(name: str, folder: Path) -> None:
    source = _module_source(f"github.com/crossplane-contrib/{name}@{GO_FUNCTION_PINS[name]}", folder)
    run("go", "mod", "edit", f"-go={GO_LANGUAGE_VERSION}", f"-require={GO_RUNTIME_PIN}", cwd=source)
    _go_build(source, folder / name, ".")


def _crossplane(folder: Path) -> None:
    source = _module_source(f"github.com/crossplane/crossplane/v2@{CROSSPLANE_PIN}", folder)
    # The APIs are a module of their own, which the archive leaves out.
    apis = "github.com/crossplane/crossplane/apis/v2"
    edits = (f"-go={GO_LANGUAGE_VERSION}", "-toolchain=none", f"-dropreplace={apis}")
    run("go", "mod", "edit", *edits, f"-require={apis}@{CROSSPLANE_PIN}", cwd=source)
    _go_build(source, folder / "crossplane", "-p", "1", "./cmd/crossplane")


def _crossplane_cli(folder: Path) -> None:
    source = _module_source(f"github.com/crossplane/cli/v2@{CROSSPLANE_CLI_PIN}", folder)
    _go_build(source, folder / "crossplane", "./cmd/crossplane")


def _go_functions(folder: Path) -> None:
    """One after the other, since they share most of their packages."""
    for name in GO_FUNCTION_PINS:
        (folder / name).mkdir()
        _go_function(name, folder / name)


def _yaml_to_json(folder: Path) -> None:
    shutil.copy(SOURCES / "yaml_to_json.go", folder)
    run("go", "mod", "init", "yaml-to-json", cwd=folder)
    run("go", "get", *YAML_PINS, cwd=folder)
    run("go", "build", "-mod=mod", ".", cwd=folder, env={"CGO_ENABLED": "0"})


CROSSPLANE = Program("crossplane-core", _crossplane, [CROSSPLANE_PIN])
CROSSPLANE_CLI = Program("crossplane-cli", _crossplane_cli, [CROSSPLANE_CLI_PIN])
"""Only a benchmark needs it: `python -m benchmarks.composition_life --install`."""
PYTHON_SDK = Program("crossplane-python-sdk", _python_sdk, [PYTHON_SDK_PIN, str(ROOT), ROOT / "pyproject.toml"])
PYTHONIC = Program("crossplane-pythonic", _pythonic, [PYTHONIC_PIN])
TYPESCRIPT_SDK = Program("crossplane-typescript-sdk", _typescript_sdk, [TYPESCRIPT_SDK_PIN, SOURCES / "bucket.mjs"])
GO_FUNCTIONS = Program("crossplane-go-functions", _go_functions, [*GO_FUNCTION_PINS.values(), GO_RUNTIME_PIN])
YAML_TO_JSON = Program("kubernetes-yaml", _yaml_to_json, [*YAML_PINS, SOURCES / "yaml_to_json.go"])

PROGRAMS = [CROSSPLANE, GO_FUNCTIONS, PYTHON_SDK, PYTHONIC, TYPESCRIPT_SDK, YAML_TO_JSON]
