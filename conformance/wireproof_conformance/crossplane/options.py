"""The options of `wireproof check crossplane`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from wireproof_conformance.engine import CheckOptions, ContainerNeeds, Use, option
from wireproof_conformance.engine.targets import names_address
from wireproof_protos.crossplane import DEFAULT_PORT
from wireproof_protos.errors import InputError

_FILES, _PIPELINE, _SERVING = "Files, as for crossplane render", "Pipeline", "Serving"

FILES_OPTION = "--xr and --composition"
RESOURCES_OPTION = "--required-resources"
OPERATION_OPTION = "--operation or --no-operations"


@dataclass(frozen=True, kw_only=True)
class FunctionOptions(CheckOptions):
    xr: Annotated[Path | None, option("--xr", "FILE", "An example XR, or with --xrd a claim.", _FILES)] = None
    composition: Annotated[
        Path | None, option("--composition", "FILE", "The XR's Composition, whose pipeline calls the function.", _FILES)
    ] = None
    operation: Annotated[
        Path | None,
        option("--operation", "FILE", "An Operation, CronOperation or WatchOperation that calls the function.", _FILES),
    ] = None
    no_operations: Annotated[
        bool,
        option(
            "--no-operations", None, "No Operation can call the function: its package lacks that capability.", _PIPELINE
        ),
    ] = False
    xrd: Annotated[Path | None, option("--xrd", "FILE", "An XRD whose defaults apply to the XR.", _FILES)] = None
    observed_resources: Annotated[
        list[Path] | None,
        option(
            "--observed-resources", "PATH", "Composed resources that already exist, with their status.", _FILES, "-o"
        ),
    ] = None
    required_resources: Annotated[
        list[Path] | None,
        option(
            "--required-resources",
            "PATH",
            "Objects that the function can ask for as required resources.",
            _FILES,
            "--extra-resources",
            "-e",
        ),
    ] = None
    required_schemas: Annotated[
        Path | None,
        option(
            "--required-schemas",
            "DIR",
            "Schemas that the function can ask for, as OpenAPI v3 documents in JSON.",
            _FILES,
            "-s",
        ),
    ] = None
    function_credentials: Annotated[
        list[Path] | None,
        option("--function-credentials", "PATH", "The Secrets that the steps' credentials refer to.", _FILES),
    ] = None
    connection_details: Annotated[
        list[Path] | None,
        option(
            "--connection-details",
            "PATH",
            "Secrets that hold the connection details of the XR and of observed resources.",
            _PIPELINE,
        ),
    ] = None
    context_values: Annotated[
        list[str] | None,
        option("--context-values", "KEY=VALUE", "A context value, in JSON or YAML.", _FILES, use=Use.DATA),
    ] = None
    context_files: Annotated[
        list[str] | None,
        option("--context-files", "KEY=FILE", "A context value from a file.", _FILES, use=Use.DATA, path=True),
    ] = None
    name: Annotated[
        str | None,
        option(
            "--name", "FUNCTION", "Which function of the pipeline is the target. May hold *.", _PIPELINE, use=Use.DATA
        ),
    ] = None
    function: Annotated[
        list[str] | None,
        option(
            "--function",
            "NAME=ADDRESS",
            "Where another function of the pipeline listens, in plaintext.",
            _PIPELINE,
            use=Use.REACH,
        ),
    ] = None
    functions: Annotated[
        Path | None,
        option(
            "--functions",
            "FILE",
            "A file of Function objects. Those in Development mode are called.",
            _PIPELINE,
            use=Use.REACH,
        ),
    ] = None
    ignore_path: Annotated[
        list[str] | None,
        option(
            "--ignore-path",
            "GLOB",
            "Ignore output that is random on purpose, such as labels.suffix.",
            _PIPELINE,
            use=Use.DATA,
        ),
    ] = None
    expect_fatal: Annotated[
        bool, option("--expect-fatal", None, "The files are meant to get a FATAL result.", _PIPELINE)
    ] = False
    fatal_message: Annotated[
        str | None,
        option("--fatal-message", "TEXT", "With --expect-fatal: words that the result holds.", _PIPELINE, use=Use.DATA),
    ] = None
    tls_certs_dir: Annotated[
        Path | None,
        option(
            "--tls-certs-dir",
            "DIR",
            "For an ADDRESS: the client's tls.crt and tls.key, and ca.crt.",
            _SERVING,
            use=Use.REACH,
        ),
    ] = None
    tls_flag: Annotated[
        str | None,
        option(
            "--tls-flag",
            "FLAG",
            "The function's own flag for its certificates, if that is not --tls-certs-dir.",
            _SERVING,
            use=Use.REACH,
        ),
    ] = None
    default_port: Annotated[
        bool,
        option(
            "--default-port",
            None,
            "Start the function once with no address, to check port 9443. It may listen on all interfaces.",
            _SERVING,
            use=Use.REACH,
        ),
    ] = False

    def container_needs(self) -> ContainerNeeds:
        return ContainerNeeds(DEFAULT_PORT)

    def validate(self) -> None:
        super().validate()
        if self.image_port or any(map(names_address, self.image_env or ())):
            raise InputError(
                f"Crossplane always calls port {DEFAULT_PORT}. Set no other with --image-port or --image-env."
            )
        if bool(self.xr) != bool(self.composition):
            raise InputError("--xr and --composition go together. Give both.")
        if self.operation and self.no_operations:
            raise InputError("--operation and --no-operations contradict each other. Give one.")
        if not self.xr and (self.xrd or self.observed_resources or self.connection_details):
            raise InputError(f"--xrd, --observed-resources and --connection-details need an XR. Add {FILES_OPTION}.")
        if self.fatal_message and not self.expect_fatal:
            raise InputError("--fatal-message describes the result that --expect-fatal declares. Add that.")
        if not (self.xr or self.operation or self.reference) and (self.name or self.function or self.functions):
            raise InputError(f"--name, --function and --functions describe a pipeline. Add {FILES_OPTION}.")
        if self.tls_certs_dir and not self.address:
            raise InputError("--tls-certs-dir is for an ADDRESS. For --exec, wireproof makes its own certificates.")
