"""What a plugin says of itself before it is configured, and whether the agent could go on with that."""

from typing import Any

from wireproof_conformance.engine import Failed, Inconclusive, once, show
from wireproof_conformance.nomad.consequences import ABORT, CRASH, NO_TASKS, SKIP
from wireproof_conformance.nomad.instances import Instances
from wireproof_protos.nomad.audit import Finding, Rule, audit
from wireproof_protos.nomad.methods import CONFIG_SCHEMA, PLUGIN_INFO
from wireproof_protos.nomad.schema import Node, read_schema
from wireproof_protos.nomad.versions import API_VERSION, negotiate, parse_version
from wireproof_protos.pb import nomad_base as pb
from wireproof_protos.pb.nomad_hclspec import Spec
from wireproof_protos.rpc import Method

TASK_SCHEMA_ROOT = "task spec"
MOST_FAULTS_SHOWN = 5
LARGEST_SCHEMA = 64 * 1024
"""In bytes. Those of real plugins have a few thousand."""

FATAL_RULES = {
    Rule.DEFAULT_CHILDREN: ("NOM-SCH-009", "both primary and default", CRASH),
    Rule.MEMBER: ("NOM-SCH-003", "a member set", ABORT),
    Rule.TYPE: ("NOM-SCH-004", "a type expression", ABORT),
    Rule.NAME: ("NOM-SCH-005", "a name", ABORT),
    Rule.NESTED: ("NOM-SCH-007", "a nested Spec", ABORT),
    Rule.LABELS: ("NOM-SCH-008", "at least one label", ABORT),
    Rule.LITERAL: ("NOM-SCH-010", "an HCL expression with no variables", ABORT),
    Rule.NO_ANY_IN_BLOCK_MAP: ("NOM-SCH-011", "no type any, and no literal null", CRASH),
    Rule.ITEM_BOUNDS: ("NOM-SCH-012", "max_items of 0, or at least min_items", ABORT),
}
"""The requirement, what it wants of a node, and the agent's reaction."""


def read_offered(spec: Spec, root: str = "spec") -> Node:
    if (size := spec.ByteSize()) > LARGEST_SCHEMA:
        raise Inconclusive(f"The {root} has {size:,} bytes, and one of over {LARGEST_SCHEMA:,} is not judged.")
    return read_schema(spec, root)


def schema_failure(broken: list[Finding], expected: str, consequence: str) -> Failed:
    first, *others = broken
    places = [finding.node.path for finding in others[:MOST_FAULTS_SHOWN]]
    more = f" (and {len(others)} more: {', '.join(places)})" if others else ""
    if first.rule in FATAL_RULES and first.node.path.startswith(TASK_SCHEMA_ROOT):
        consequence = NO_TASKS
    elif first.rule in (Rule.NO_ANY_IN_BLOCK_MAP, Rule.ITEM_BOUNDS):
        consequence += " Inside an optional block, that happens once an operator writes the block."
    subject = f"The {first.node.kind or 'node'} at {first.node.path}"
    return Failed(subject, expected=expected, received=first.problem + more, consequence=consequence)


class Description:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._run = instances.run

    def ask(self, method: Method, requirement_id: str) -> Any:
        plugin = self._instances.current
        if self._instances.launchable and any(called not in (PLUGIN_INFO, CONFIG_SCHEMA) for called, _ in plugin.calls):
            plugin = self._instances.replace()
        with self._instances.completing():
            answer = plugin.call(method)
        if not answer.ok:
            raise self._run.blame(requirement_id, answer.failure(f"{method.name} before any SetConfig", ABORT))
        return answer.message

    @once
    def info(self) -> pb.PluginInfoResponse:
        info: pb.PluginInfoResponse = self.ask(PLUGIN_INFO, "NOM-INFO-001")
        kind = {pb.DRIVER: "driver", pb.DEVICE: "device plugin"}.get(info.type, "unknown type")
        self._run.facts["plugin"] = f"{info.name} {info.plugin_version}, {kind}"
        return info

    @once
    def plugin_type(self) -> int:
        if self.info.type not in (pb.DRIVER, pb.DEVICE):
            received = "UNKNOWN (0)" if self.info.type == pb.UNKNOWN else str(self.info.type)
            raise self._run.blame(
                "NOM-INFO-002", Failed("type", expected="DRIVER (2) or DEVICE (3)", received=received)
            )
        return self.info.type

    @once
    def api_version(self) -> str:
        """The one that the agent would choose, as the plugin spells it."""
        offered = list(self.info.plugin_api_versions)
        if (chosen := negotiate(offered)) is None:
            if not offered:
                raise self._run.blame("NOM-INFO-005", Failed("plugin_api_versions", expected="an entry", received="[]"))
            failure = Failed(
                "plugin_api_versions",
                expected=f"an entry that equals {API_VERSION}",
                received=show(offered),
                consequence=SKIP if all(map(parse_version, offered)) else ABORT,
            )
            raise self._run.blame("NOM-INFO-007", failure)
        return chosen

    @once
    def schema_response(self) -> pb.ConfigSchemaResponse:
        response: pb.ConfigSchemaResponse = self.ask(CONFIG_SCHEMA, "NOM-SCH-001")
        return response

    @once
    def schema(self) -> Node | None:
        return read_offered(self.schema_response.spec) if self.schema_response.HasField("spec") else None

    @once
    def findings(self) -> list[Finding]:
        return audit(self.schema) if self.schema else []

    @once
    def sound_schema(self) -> Node | None:
        """The schema, if a config can be decoded by it."""
        self.require_sound(self.findings)
        return self.schema

    def require_sound(self, findings: list[Finding]) -> None:
        for rule, (requirement_id, expected, consequence) in FATAL_RULES.items():
            if broken := [finding for finding in findings if finding.rule is rule and finding.broken]:
                raise self._run.blame(requirement_id, schema_failure(broken, expected, consequence))
