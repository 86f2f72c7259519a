"""The options of `wireproof check composition`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

from wireproof_conformance.engine import CheckOptions, Scope, Use, option
from wireproof_protos.errors import InputError

_case = partial(option, panel="Cases")
_file = partial(option, panel="Files")
_function = partial(option, panel="Functions", scope=Scope.TARGET)

OBSERVED_OPTION, RESOURCES_OPTION, CRDS_OPTION = "--observed-resources", "--required-resources", "--crds"


@dataclass(frozen=True, kw_only=True)
class CompositionOptions(CheckOptions):
    without: ClassVar = (
        "address",
        "command",
        "image",
        "image_port",
        "image_env",
        "image_mount",
        "disposable",
        "hazards",
    )

    # The Functions among the files name addresses and images.
    paths: Annotated[
        list[Path] | None,
        option("paths", "[PATH]...", "Files and folders to search; by default this folder.", use=Use.REACH),
    ] = None
    exclude: Annotated[
        list[str] | None, _case("--exclude", "GLOB", "Files and folders to leave out.", use=Use.DATA)
    ] = None
    case: Annotated[list[str] | None, _case("--case", "GLOB", "Only these cases. Repeatable.", use=Use.GATE)] = None
    list_cases: Annotated[
        bool, _case("--list-cases", None, "Print the command that each case stands for.", use=Use.GATE)
    ] = False
    xr: Annotated[Path | None, _file("--xr", "FILE", "Only the XRs and claims in this file.")] = None
    xr_name: Annotated[
        str | None,
        _file(
            "--xr-name",
            "NAME",
            "Only the XR or claim of this name: NAME or NAMESPACE/NAME, with KIND/ in front if need be.",
            use=Use.DATA,
        ),
    ] = None
    composition: Annotated[Path | None, _file("--composition", "FILE", "Only the Compositions in this file.")] = None
    composition_name: Annotated[
        str | None, _file("--composition-name", "NAME", "Only the Composition of this name.", use=Use.DATA)
    ] = None
    xrd: Annotated[Path | None, _file("--xrd", "FILE", "The XRD.")] = None
    crds: Annotated[
        list[Path] | None, _file("--crds", "PATH", "CRDs and XRDs of composed resources. Repeatable.", public=True)
    ] = None
    observed_resources: Annotated[
        list[Path] | None,
        option("--observed-resources", "PATH", "Composed resources with their real status.", "Files", "-o"),
    ] = None
    required_resources: Annotated[
        list[Path] | None,
        option(
            "--required-resources",
            "PATH",
            "Objects that the functions can ask for as required resources.",
            "Files",
            "--extra-resources",
            "-e",
        ),
    ] = None
    required_schemas: Annotated[
        Path | None,
        option(
            "--required-schemas",
            "DIR",
            "OpenAPI v3 documents in JSON. Resources of built-in kinds are validated against them.",
            "Files",
            "-s",
            public=True,
        ),
    ] = None
    function_credentials: Annotated[
        list[Path] | None, _file("--function-credentials", "PATH", "The Secrets that the steps' credentials refer to.")
    ] = None
    connection_details: Annotated[
        list[Path] | None,
        _file("--connection-details", "PATH", "Secrets that hold the connection details of composed resources."),
    ] = None
    context_values: Annotated[
        list[str] | None, _file("--context-values", "KEY=VALUE", "A context value, in JSON or YAML.", use=Use.DATA)
    ] = None
    context_files: Annotated[
        list[str] | None, _file("--context-files", "KEY=FILE", "A context value from a file.", use=Use.DATA, path=True)
    ] = None
    update: Annotated[
        list[Path] | None,
        _file("--update", "FILE", "An edited copy of the XR, applied once the XR is ready. Repeatable."),
    ] = None
    neighbours: Annotated[
        list[Path] | None,
        _file(
            "--neighbours",
            "FILE",
            "Other XRs in the same cluster. By default, those of the same Composition in the XR's folder.",
        ),
    ] = None
    expect: Annotated[
        Path | None, _file("--expect", "PATH", "Expected resources: a file, or a folder with one for each case.")
    ] = None
    update_expected: Annotated[
        bool, _file("--update-expected", None, "Write what is composed to --expect.", use=Use.GATE)
    ] = False
    function: Annotated[
        list[str] | None,
        _function("--function", "NAME=ADDRESS", "A running function, in plaintext. NAME may hold *.", use=Use.REACH),
    ] = None
    function_commands: Annotated[
        list[str] | None, _function("--exec", "NAME=COMMAND", "Start a function, without a shell.", use=Use.COMMAND)
    ] = None
    function_images: Annotated[
        list[str] | None, _function("--image", "NAME=IMAGE", "Start a function in a container.", use=Use.COMMAND)
    ] = None
    functions: Annotated[
        list[Path] | None,
        _function(
            "--functions",
            "FILE",
            "A file of Function objects. Those in Development mode are called at their address; the others are "
            "started from their image.",
            use=Use.REACH,
        ),
    ] = None
    reference: Annotated[
        bool,
        _function(
            "--reference",
            None,
            "Use wireproof's own function in place of auto-ready and patch-and-transform.",
            use=Use.REACH,
        ),
    ] = False
    defect: Annotated[
        str | None, _function("--defect", "NAME", "With --reference: a shipped faulty example.", use=Use.REACH)
    ] = None

    @property
    def chosen_cases(self) -> list[str]:
        return self.case or []

    @property
    def only_lists_cases(self) -> bool:
        return self.list_cases

    @property
    def target_text(self) -> str:
        if named := self.paths or list(filter(None, [self.composition, self.xr])):
            return " ".join(map(str, named))
        return "." if not self.reference else f"the faulty example {self.defect}" if self.defect else "the sample"

    def validate(self) -> None:
        super().validate()
        if self.update_expected and not self.expect:
            raise InputError("--update-expected needs a place to write. Add --expect PATH.")
        if self.defect and (self.paths or self.xr or self.composition):
            raise InputError("--defect names a shipped example. Give no files with it.")
