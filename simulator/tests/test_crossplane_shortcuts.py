"""Runs that are replayed, for one composite or from one like it, give what `--exact` gives."""

import itertools
import json
import random
from pathlib import Path

import pytest
import yaml

from wireproof_protos.plumbing.documents import Document
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_simulator.running import Running
from wireproof_simulator.scenario.load import load_scenario, setup_of
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.crossplane import memo
from wireproof_simulator.worlds.crossplane.manifests import BUILT_IN


def scenario(section, **keys):
    data = {"duration": "100s", "settle": "10s", "machines": {"count": 3}, "crossplane": section} | keys
    return setup_of(Document(Path("scenario.yaml"), data))


def computed_runs(setup, seed=1):
    """Checks first that the shortcuts change nothing."""
    usual, exact = (simulate(setup, seed=seed, exact=exact) for exact in (False, True))
    replayed = usual.counters.pop("reconciles_replayed", 0)
    incidental = {"exact", "wall_seconds"}
    assert usual.model_dump(exclude=incidental) == exact.model_dump(exclude=incidental)
    return usual.counters["reconciles"] - replayed


def files_with(folder, database, **given):
    """The built-in XR and Composition, with a change to the database's template."""
    xr, composition = (yaml.safe_load((BUILT_IN / f"{each}.yaml").read_text()) for each in ("app", "app-composition"))
    xr["metadata"]["namespace"] = "retail"
    step = composition["spec"]["pipeline"][0]["input"]
    step["resources"][0] |= database
    step |= given
    for file, body in (("xr", xr), ("composition", composition)):
        (folder / f"{file}.yaml").write_text(json.dumps(body))
    return {file: str(folder / f"{file}.yaml") for file in ("xr", "composition")}


def test_the_built_in_scenario_with_fewer_composites():
    assert computed_runs(load_scenario("control-plane", ["crossplane.composites=24", "duration=12m"])) < 150


def test_a_copy_replays_the_runs_of_those_before_it():
    few, many = (simulate(scenario({"composites": count, "create_over": "50s"})).counters for count in (30, 90))

    assert many["reconciles"] > 2.5 * few["reconciles"]
    assert many["reconciles"] - many["reconciles_replayed"] < 1.5 * (few["reconciles"] - few["reconciles_replayed"])


@pytest.mark.parametrize("seed", range(6))
def test_random_edits_and_faults(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(memo, "MOST_BODIES", dice.choice([20, 10_000]))
    values = {"spec.size": ["small", "large", "huge"], "spec.buckets": [0, 1, 2, True, 1.0]}
    edits = [
        {"at": at, "set": {(path := dice.choice(list(values))): dice.choice(values[path])}, "composites": count}
        for at, count in (("40s", 3), ("41s", 12), ("90s", dice.randint(1, 12)))
    ]
    section = {"composites": 12, "create_over": "45s", "workers": 4, "function_replicas": 2, "edits": edits}
    section |= {"mode": dice.choice(["realtime", "polling"]), "function_work": dice.choice(["20ms", "1s"])}

    computed_runs(scenario(section, chaos={"faults_per_hour": 150, "longest": "150s"}), seed)


def picks_out_the_second(path, pattern="-1(-|$)"):
    """A patch that fails for one copy alone, once `spec.flag` is set."""
    variables = [{"fromFieldPath": each} for each in (path, "spec.flag")]
    match = {"patterns": [{"type": "regexp", "regexp": pattern, "result": "x"}], "fallbackValue": "1"}
    return {
        "type": "CombineFromComposite",
        "combine": {"variables": variables, "strategy": "string", "string": {"fmt": "%v-%v"}},
        "toFieldPath": "spec.number",
        "transforms": [{"type": "match", "match": match}, {"type": "convert", "convert": {"toType": "int"}}],
    }


SHOWS_THE_NAME = {
    "its name": {"database": {"patches": [picks_out_the_second("metadata.name")]}},
    "its label": {"database": {"patches": [picks_out_the_second("metadata.labels[crossplane.io/composite]")]}},
    "all labels": {"database": {"patches": [picks_out_the_second("metadata.labels", "app-1")]}},
    "a patch set": {
        "database": {"patches": [{"type": "PatchSet", "patchSetName": "own"}]},
        "patchSets": [{"name": "own", "patches": [picks_out_the_second("metadata.name")]}],
    },
    "the key of the Secret": {"database": {"connectionDetails": [{"name": "a", "type": "FromValue", "value": "b"}]}},
    "an invalid prefix": {
        "database": {
            "countFromFieldPath": "spec.buckets",
            "patches": [{"fromFieldPath": "spec.flag", "toFieldPath": "metadata.generateName"}],
        }
    },
}


@pytest.mark.parametrize("change", SHOWS_THE_NAME.values(), ids=list(SHOWS_THE_NAME))
def test_copies_that_the_pipeline_can_tell_apart_share_nothing(change, tmp_path):
    edit = {"at": "10s", "set": {"spec.flag": "Not_A_Name", "spec.buckets": 2}}
    section = {"composites": 2, "workers": 1, "provision_time": "1s", "edits": [edit]}

    computed_runs(scenario(section | files_with(tmp_path, **change), duration="15s"))


def test_a_revision_can_tell_them_apart_too(tmp_path):
    revision = files_with(tmp_path, **SHOWS_THE_NAME["its name"])["composition"]
    edit = {"at": "10s", "set": {"spec.flag": "on"}, "composition": revision}

    computed_runs(scenario({"composites": 2, "provision_time": "1s", "edits": [edit]}, duration="15s"))


def test_a_function_in_place_of_the_reference_is_given_every_call():
    calls = itertools.count()

    class Counting(FunctionCore):
        def respond(self, request):
            next(calls)
            return super().respond(request)

    running = Running(scenario({"composites": 2}, duration="200s"), {}, seed=1, parts=[Counting])
    running.run.execute()

    assert next(calls) == running.env.counters["function_calls"] > 30
