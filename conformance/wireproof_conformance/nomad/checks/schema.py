"""NOM-SCH: the plugin's schema and, for a driver, the schema of its tasks."""

from wireproof_conformance.engine import MAY, MUST, SHOULD, Failed, Inconclusive, NotRun, Unsupported
from wireproof_conformance.nomad.consequences import ABORT, CRASH, NO_TASKS, check, tolerated
from wireproof_conformance.nomad.description import FATAL_RULES, read_offered, schema_failure
from wireproof_conformance.nomad.session import PluginSession
from wireproof_protos.nomad.audit import Finding, Rule, audit
from wireproof_protos.nomad.methods import CONFIG_SCHEMA


def _findings(session: PluginSession) -> list[Finding]:
    findings = session.description.findings
    try:
        return [*findings, *audit(session.task_schema)]
    except (Unsupported, NotRun, Inconclusive):
        # NOM-DRV-003 says why there is no task schema to judge.
        return findings


def _judge(session: PluginSession, rule: Rule, expected: str = "") -> None:
    findings = [finding for finding in _findings(session) if finding.rule is rule]
    if not findings:
        raise Unsupported(
            "This requirement applies to nothing in the schema." if session.description.schema else "No schema."
        )
    if broken := [finding for finding in findings if finding.broken]:
        _, wanted, consequence = FATAL_RULES.get(rule, ("", expected, ""))
        raise schema_failure(broken, wanted, consequence)
    for finding in findings:
        if finding.undecided:
            raise Inconclusive(f"Only a real agent can judge {finding.node.path}: {finding.problem}.")
    roots = sorted({finding.node.path.partition(".")[0] for finding in findings})
    session.run.remark = f"Judged at {len(findings)} of the nodes of {' and '.join(roots)}."


@check("NOM-SCH-001", MUST, "ConfigSchema succeeds on an unconfigured process.", ABORT)
def test_schema_succeeds(session: PluginSession) -> None:
    _ = session.description.schema_response


@check("NOM-SCH-002", MAY, "ConfigSchema leaves `spec` absent, if the plugin takes no config.")
def test_no_schema(session: PluginSession) -> None:
    if session.description.schema:
        raise Unsupported("The plugin has a config schema.")


@check("NOM-DRV-003", MUST, "A driver answers TaskConfigSchema with a spec.", NO_TASKS)
def test_task_schema(session: PluginSession) -> None:
    _ = session.task_schema


@check("NOM-SCH-003", MUST, "Every `Spec` in a schema has one of its members set.", ABORT)
def test_members(session: PluginSession) -> None:
    _judge(session, Rule.MEMBER)


@check("NOM-SCH-004", MUST, "Every `type` in a schema is a valid HCL type expression.", ABORT)
def test_types(session: PluginSession) -> None:
    _judge(session, Rule.TYPE)


@check(
    "NOM-SCH-005",
    MUST,
    "Every `Attr`, `block_attrs`, `block_list`, `block_set` and `block_map` has a name, explicit or implied.",
    ABORT,
)
def test_names(session: PluginSession) -> None:
    _judge(session, Rule.NAME)


@check(
    "NOM-SCH-006",
    SHOULD,
    "Every `block_value` has a name, explicit or implied.",
    tolerated("No config can set the block."),
)
def test_block_names(session: PluginSession) -> None:
    _judge(session, Rule.BLOCK_NAME, "a name")


@check("NOM-SCH-007", MUST, "Every `block_value`, `block_list`, `block_set` and `block_map` has `nested`.", ABORT)
def test_nested(session: PluginSession) -> None:
    _judge(session, Rule.NESTED)


@check("NOM-SCH-008", MUST, "Every `block_map` has at least one label.", ABORT)
def test_labels(session: PluginSession) -> None:
    _judge(session, Rule.LABELS)


@check("NOM-SCH-009", MUST, "Every `default` has both `primary` and `default`.", CRASH)
def test_default_children(session: PluginSession) -> None:
    _judge(session, Rule.DEFAULT_CHILDREN)


@check("NOM-SCH-010", MUST, "Every literal in a schema is an HCL expression that evaluates without variables.", ABORT)
def test_literals(session: PluginSession) -> None:
    _judge(session, Rule.LITERAL)


@check("NOM-SCH-011", MUST, "The type `any` does not occur inside a `block_map`.", CRASH)
def test_no_any_in_block_maps(session: PluginSession) -> None:
    _judge(session, Rule.NO_ANY_IN_BLOCK_MAP)


@check("NOM-SCH-012", MUST, "A non-zero `max_items` is at least `min_items`.", ABORT)
def test_item_bounds(session: PluginSession) -> None:
    _judge(session, Rule.ITEM_BOUNDS)


@check(
    "NOM-SCH-013",
    SHOULD,
    "No `block_attrs` has the element type `any`.",
    tolerated("The agent crashes once an operator gives the block values of different types."),
)
def test_no_block_attrs_of_any(session: PluginSession) -> None:
    _judge(session, Rule.NO_ANY_IN_BLOCK_ATTRS, "a definite type, such as string")


@check(
    "NOM-SCH-014",
    SHOULD,
    "No `Attr` has a top-level `map` or `object` type.",
    tolerated("The agent refuses to start once an operator sets the attribute in an agent file."),
)
def test_no_map_attributes(session: PluginSession) -> None:
    _judge(session, Rule.NO_MAP_ATTR, "list(map(T)), or a block_attrs")


@check(
    "NOM-SCH-015",
    SHOULD,
    "In a `default` spec, the default value has the type of `primary`, and `primary` is not `required`.",
    tolerated(
        "The agent sends a default without converting it, and refuses to start if a required primary is left out."
    ),
)
def test_defaults_fit(session: PluginSession) -> None:
    _judge(session, Rule.DEFAULT_FITS, "an optional primary and a default of its type")


@check("NOM-SCH-016", SHOULD, "The root of the schema decodes to a map.", tolerated("Nomad 2.0.5 insists on a map."))
def test_root_is_a_map(session: PluginSession) -> None:
    _judge(session, Rule.ROOT_MAP, "an object or a map")


@check(
    "NOM-SCH-017",
    SHOULD,
    "The decoded schema is the same on every call and launch.",
    tolerated("The agent decodes the config with one process's schema, and sends the result to later processes."),
    last=True,
)
def test_schema_is_stable(session: PluginSession) -> None:
    first = session.description.schema_response
    plugin = session.instances.replace()
    for _ in range(3):
        if not (answer := plugin.call(CONFIG_SCHEMA)).ok:
            raise answer.failure("A later ConfigSchema")
        if answer.message != first:
            before, after = ({n.path: n for n in read_offered(each.spec).walk()} for each in (first, answer.message))
            place = max(
                (path for path in before | after if before.get(path) != after.get(path)), key=len, default="spec"
            )
            raise Failed("A later ConfigSchema", expected="the first schema again", received=f"a difference at {place}")
    if not session.instances.launchable:
        session.run.remark = "Only one process was asked."
