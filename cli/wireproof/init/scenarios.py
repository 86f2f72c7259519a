"""The folder's scenario files, which the workflow simulates."""

import re

from wireproof.init.plan import Plan
from wireproof.init.sources import files_named, text_of
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import read_documents
from wireproof_simulator.scenario.load import setup_of
from wireproof_simulator.scenario.registry import world_kinds

_SCHEMA = "wireproof.scenario/"
_USUAL_KEYS = ("duration", "machines")


def add_scenarios(plan: Plan) -> None:
    for path in files_named("*.[yY][aA][mM][lL]", "*.[yY][mM][lL]", "*.[jJ][sS][oO][nN]"):
        text = text_of(path)
        if not (_SCHEMA in text or any(key in text for key in _USUAL_KEYS)):
            continue
        try:
            documents = read_documents(path)
            if len(documents) != 1 or not _is_scenario(documents[0].data):
                continue
            setup = setup_of(documents[0])
        except InputError as error:
            if _SCHEMA in text or re.search(rf"""^\W{{0,3}}({"|".join(world_kinds())})\W?:""", text, re.MULTILINE):
                plan.notes.append(f"{path} looks like a scenario, but is left out: {error}")
            continue
        if setup.scenario.defect:
            plan.notes.append(f"The scenario {path} is left out, since it plants a defect in order to fail.")
        else:
            plan.found.append(f"the scenario {path}")
            plan.scenarios.append(path)


def _is_scenario(data: object) -> bool:
    if not isinstance(data, dict):
        return False
    has_the_keys = data.keys() & _USUAL_KEYS and data.keys() & world_kinds()
    return bool(has_the_keys) or str(data.get("schema")).startswith(_SCHEMA)
