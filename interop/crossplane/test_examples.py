"""The example folders of the two Go functions, as they are."""

import pytest
import yaml

from interop.checking import check
from interop.crossplane.installs import GO_FUNCTIONS
from wireproof_reports.model import Status

PATCH, TEMPLATING = "function-patch-and-transform", "function-go-templating"

# The Go SDK drops the readiness of the desired XR, whatever the input.
ALWAYS = {"XFN-DES-006"}
# A label is drawn at random until the resource exists.
RANDOM = {"XFN-TTL-003"}

EXAMPLES = {
    (PATCH, "composition.yaml"): set(),
    (TEMPLATING, "conditions/composition.yaml"): set(),
    (TEMPLATING, "custom-delims/composition.yaml"): RANDOM,
    (TEMPLATING, "extra-resources/composition.yaml"): set(),
    (TEMPLATING, "functions/fromYaml/composition.yaml"): set(),
    # It names its Secret.
    (TEMPLATING, "functions/getComposedConnectionDetails/composition.yaml"): {"XFN-DES-011"},
    (TEMPLATING, "functions/getComposedResource/composition.yaml"): set(),
    (TEMPLATING, "functions/getCompositeResource/composition.yaml"): set(),
    (TEMPLATING, "functions/getCredentialData/composition.yaml"): set(),
    (TEMPLATING, "functions/getExtraResources/composition.yaml"): set(),
    (TEMPLATING, "functions/getExtraResourcesFromContext/composition.yaml"): set(),
    (TEMPLATING, "functions/getResourceCondition/composition.yaml"): set(),
    # Both of its Deployments are named nginx-deployment.
    (TEMPLATING, "functions/include/composition.yaml"): {"XFN-DES-011", "XFN-DES-013"},
    (TEMPLATING, "functions/toYaml/composition.yaml"): set(),
    (TEMPLATING, "inline/composition.yaml"): RANDOM,
    (TEMPLATING, "recursive/composition-real.yaml"): set(),
    (TEMPLATING, "recursive/composition-wrapper.yaml"): set(),
}

FLAGS = {
    "xr.yaml": "--xr",
    "claim.yaml": "--xr",
    "xrd.yaml": "--xrd",
    "functions.yaml": "--functions",
    "observed.yaml": "--observed-resources",
    "extraResources.yaml": "--required-resources",
    "environmentConfigs.yaml": "--required-resources",
    "credentials.yaml": "--function-credentials",
}


def program(function):
    return GO_FUNCTIONS.folder / function / function


def check_example(address, function, composition, *options, source=None):
    composition = GO_FUNCTIONS.folder / (source or function) / "source/example" / composition
    files = [
        f"{flag}={composition.parent / name}" for name, flag in FLAGS.items() if (composition.parent / name).exists()
    ]
    names = [step["functionRef"]["name"] for step in yaml.safe_load(composition.read_text())["spec"]["pipeline"]]
    name = next(name for name in names if name.endswith(function))
    return check("crossplane", address, "--disposable", "--composition", composition, "--name", name, *files, *options)


def failed(report):
    assert [problem for problem in report.gate.problems if problem.kind != "failure"] == []
    return {result.id for result in report.having(Status.FAILED)}


@pytest.mark.parametrize(("function", "composition"), EXAMPLES)
def test_an_example_raises_no_false_alarm(serve, function, composition):
    report = check_example(serve(program(function)), function, composition)

    assert failed(report) == ALWAYS | EXAMPLES[function, composition]
    assert report["XFN-RES-004"].status is Status.PASSED


@pytest.mark.parametrize(("target", "other"), [(PATCH, TEMPLATING), (TEMPLATING, PATCH)])
def test_the_multi_step_example_with_either_function_as_the_target(serve, target, other):
    arguments = (serve(program(target)), target, "multistep/composition.yaml")

    together = check_example(*arguments, f"--function={other}={serve(program(other))}", source=PATCH)
    alone = check_example(*arguments, source=PATCH)

    assert failed(together) == ALWAYS
    assert together["XFN-CNV-002"].status is Status.PASSED
    assert failed(alone) == ALWAYS
    assert alone["XFN-CNV-004"].option == "--function NAME=ADDRESS"


@pytest.mark.parametrize("composition", ["context/composition.yaml", "environment/composition.yaml"])
def test_an_example_that_needs_an_earlier_function_is_not_blamed_for_its_absence(serve, composition):
    report = check_example(serve(program(TEMPLATING)), TEMPLATING, composition)

    assert failed(report) == set()
    assert report["XFN-RES-004"].option == "--function NAME=ADDRESS"


@pytest.mark.parametrize("function", [PATCH, TEMPLATING])
def test_a_plain_address_with_no_files_passes(serve, function):
    report = check("crossplane", serve(program(function)))

    assert (report.gate.passed, report["XFN-TAG-001"].status) == (True, Status.PASSED)


def test_random_output_can_be_masked(serve):
    address = serve(program(TEMPLATING))

    assert failed(check_example(address, TEMPLATING, "inline/composition.yaml", "--ignore-path=labels.dummy")) == ALWAYS


def test_the_example_that_needs_a_mounted_volume_is_declined_once(serve):
    report = check_example(serve(program(TEMPLATING)), TEMPLATING, "filesystem/composition-fs.yaml")

    assert failed(report) == {"XFN-RES-004"}
    assert "/templates" in report["XFN-RES-004"].message
