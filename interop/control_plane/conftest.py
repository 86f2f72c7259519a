from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from interop.control_plane.apis import DEFINITIONS
from interop.control_plane.kubernetes import named
from interop.control_plane.plane import control_plane
from interop.control_plane.trials import serve_reference
from wireproof_conformance.composition.samples import APIS
from wireproof_conformance.crossplane.suite import SAMPLES

SIDE_BY_SIDE = 12


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    definitions = [*DEFINITIONS, *yaml.safe_load_all(APIS.read_text())]
    with control_plane(tmp_path_factory.mktemp("control-plane"), definitions) as plane:
        plane.api.create(named("v1", "Namespace", "retail"))
        for name in ("required", "credentials"):
            plane.api.create(yaml.safe_load((SAMPLES / f"{name}.yaml").read_text()))
        for function in ("function-wireproof", "function-reference"):
            serve_reference(plane, function)
        yield plane


@pytest.fixture(scope="session")
def trials(request, plane):
    """They mostly wait, so all that were selected start at once. Each test then asks for the end of its own."""
    items = [item for item in request.session.items if "trials" in getattr(item, "fixturenames", ())]
    selected = sorted((item.callspec.params["trial"] for item in items), key=lambda trial: not trial.slow)
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        yield {trial: pool.submit(trial.run, plane) for trial in selected}
