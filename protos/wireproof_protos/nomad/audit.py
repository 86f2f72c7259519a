"""What can be wrong with a schema: every rule, applied at every node that it is about."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from wireproof_protos.nomad.hcl.evaluate import evaluate_literal
from wireproof_protos.nomad.hcl.type_expressions import parse_type
from wireproof_protos.nomad.hcl.types import ANY, Type, fits
from wireproof_protos.nomad.hcl.values import Invalid, Undecided
from wireproof_protos.nomad.schema import NESTING, READING, REPEATED, TYPED, Node


class Rule(Enum):
    MEMBER = auto()
    TYPE = auto()
    NAME = auto()
    NESTED = auto()
    LABELS = auto()
    DEFAULT_CHILDREN = auto()
    LITERAL = auto()
    NO_ANY_IN_BLOCK_MAP = auto()
    ITEM_BOUNDS = auto()
    BLOCK_NAME = auto()
    NO_ANY_IN_BLOCK_ATTRS = auto()
    NO_MAP_ATTR = auto()
    DEFAULT_FITS = auto()
    ROOT_MAP = auto()


REJECTED = (Rule.DEFAULT_CHILDREN, Rule.MEMBER, Rule.TYPE, Rule.NAME, Rule.NESTED, Rule.LABELS, Rule.LITERAL)
"""The agent stops at these before it looks at any config."""


@dataclass(frozen=True)
class Finding:
    rule: Rule
    node: Node
    problem: str = ""
    """Empty if the rule holds here."""
    undecided: bool = False
    """The problem is only that the expression is beyond what is evaluated."""

    @property
    def broken(self) -> bool:
        return bool(self.problem) and not self.undecided


def audit(root: Node) -> list[Finding]:
    findings = list(_apply(Rule.ROOT_MAP, _root_map, root))
    for node in root.walk():
        for rule, (kinds, judge) in _RULES.items():
            if kinds is None or node.kind in kinds:
                findings += _apply(rule, judge, node)
    return findings


def _apply(rule: Rule, judge: Callable[[Node], str], node: Node) -> Iterator[Finding]:
    try:
        yield Finding(rule, node, judge(node))
    except Undecided as why:
        yield Finding(rule, node, str(why), undecided=True)
    except Invalid:
        # It builds on a part that another rule reports, so there is nothing to judge.
        return


def _parses(parse: Callable[[str], object]) -> Callable[[Node], str]:
    def judge(node: Node) -> str:
        try:
            parse(node.source)
        except Invalid as error:
            return f"`{node.source}`: {error}" if node.source.strip() else "an empty expression"
        return ""

    return judge


def _named(node: Node) -> str:
    return "" if node.name else "no name, and only a direct child of an object takes its key as its name"


def _default_children(node: Node) -> str:
    return " and ".join(f"no {role}" for role in ("primary", "default") if role not in node.children)


def _no_any(node: Node) -> str:
    nested = node.child("nested").result_type
    return f"blocks of the type {nested}" if nested.holds_any else ""


def _item_bounds(node: Node) -> str:
    return f"min_items {node.min_items} and max_items {node.max_items}" if 0 < node.max_items < node.min_items else ""


def _declared(objection: Callable[[Type], bool]) -> Callable[[Node], str]:
    return lambda node: f"the type {node.declared_type}" if objection(node.declared_type) else ""


def _default_fits(node: Node) -> str:
    primary, otherwise = node.child("primary"), node.child("default")
    if primary.required:
        return "a required primary, so the default is never used"
    if fits(otherwise.result_type, primary.result_type):
        return ""
    return f"a default of the type {otherwise.result_type} for a primary of the type {primary.result_type}"


def _root_map(root: Node) -> str:
    if root.kind == "object" or root.result_type.kind in ("object", "map"):
        return ""
    return f"the type {root.result_type}"


_RULES: dict[Rule, tuple[tuple[str, ...] | None, Callable[[Node], str]]] = {
    Rule.MEMBER: (None, lambda node: "" if node.kind else "a Spec with no member set"),
    Rule.TYPE: (TYPED, _parses(parse_type)),
    Rule.NAME: (tuple(kind for kind in READING if kind != "block_value"), _named),
    Rule.BLOCK_NAME: (("block_value",), _named),
    Rule.NESTED: (NESTING, lambda node: "" if node.children else "no nested"),
    Rule.LABELS: (("block_map",), lambda node: "" if node.labels else "no labels"),
    Rule.DEFAULT_CHILDREN: (("default",), _default_children),
    Rule.LITERAL: (("literal",), _parses(evaluate_literal)),
    Rule.NO_ANY_IN_BLOCK_MAP: (("block_map",), _no_any),
    Rule.ITEM_BOUNDS: (REPEATED, _item_bounds),
    Rule.NO_ANY_IN_BLOCK_ATTRS: (("block_attrs",), _declared(lambda type_: type_ == ANY)),
    Rule.NO_MAP_ATTR: (("Attr",), _declared(lambda type_: type_.kind in ("map", "object"))),
    Rule.DEFAULT_FITS: (("default",), _default_fits),
}
