"""A target of the `nomad` suite for each plugin whose source is in the folder."""

import re
from pathlib import Path

from wireproof.init import programs
from wireproof.init.plan import Plan, Settings
from wireproof.init.sources import files_named, place, text_of
from wireproof.init.trial import refusal
from wireproof_reports.summary import some


def add_plugins(plan: Plan) -> None:
    plugins = list(programs.nomad_plugins(plan))
    for program in plugins:
        settings: Settings = {"suite": "nomad", "exec": program.command}
        source = "".join(map(text_of, files_named("*.go", within=program.folder, stop_at="go.mod")))
        names = re.findall(r'\b[pP]luginName\s*=\s*"([^"]+)"', source)
        hcl = {path: text_of(path) for path in files_named("*.hcl", "*.nomad", within=program.folder)}
        candidates = {
            "config": [path for path, text in hcl.items() if re.search(r'^\s*plugin\s+"', text, re.MULTILINE)],
            "task": [path for path, text in hcl.items() if {*names} & {*re.findall(r'\bdriver\s*=\s*"(.+?)"', text)}],
        }
        is_alone = [each.folder for each in plugins].count(program.folder) == 1
        for key, paths in candidates.items():
            settings |= _choice(plan, settings, key, paths, may_choose=is_alone)
        plan.found.append(f"a Nomad plugin in {place(program.folder)}, built as {program.name}")
        plan.add_target(program.name, settings)


def _choice(plan: Plan, settings: Settings, key: str, paths: list[Path], *, may_choose: bool) -> Settings:
    if paths[1:] or (paths and not may_choose):
        plan.notes.append(f"If the plugin needs a `{key}`, choose it from {some(list(map(str, paths)))}.")
    elif paths and (problem := refusal(settings | {key: str(paths[0])})):
        plan.notes.append(f"{paths[0]} is not used as the plugin's `{key}`: {problem}")
    elif paths:
        return {key: str(paths[0])}
    return {}
