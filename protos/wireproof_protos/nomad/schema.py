"""An hclspec tree as uniform nodes, with implied names filled in. It can hold an invalid schema too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from wireproof_protos.nomad.hcl.evaluate import evaluate_literal
from wireproof_protos.nomad.hcl.type_expressions import parse_type
from wireproof_protos.nomad.hcl.types import Type, type_of
from wireproof_protos.nomad.hcl.values import Invalid
from wireproof_protos.pb.nomad_hclspec import Spec

REPEATED = ("block_list", "block_set")
NESTING = ("block_value", *REPEATED, "block_map")
"""Kinds whose child reads another body."""
TYPED = ("Attr", "block_attrs")
READING = (*TYPED, *NESTING)
"""Kinds that read something by name from the config."""


@dataclass(frozen=True)
class Node:
    kind: str
    """The member of Spec that is set, or empty for none."""
    path: str
    """Where it is, for people: spec.gc.nested.enabled."""
    children: Mapping[str, "Node"] = field(default_factory=dict)
    """By key, by position, or as nested, primary and default."""
    name: str = ""
    source: str = ""
    """The type expression or the literal."""
    required: bool = False
    min_items: int = 0
    max_items: int = 0
    labels: tuple[str, ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def readers(self) -> Iterator["Node"]:
        """The nodes that read from the same body as this one."""
        if self.kind in READING:
            yield self
        else:
            for child in self.children.values():
                yield from child.readers()

    def child(self, role: str) -> "Node":
        if role not in self.children:
            raise Invalid(f"{self.path} has no {role}")
        return self.children[role]

    @cached_property
    def declared_type(self) -> Type:
        return parse_type(self.source)

    @cached_property
    def result_type(self) -> Type:
        """The type of what it decodes to. Raises Invalid or Undecided."""
        match self.kind:
            case "object":
                return Type("object", {key: child.result_type for key, child in self.children.items()})
            case "array":
                return Type.of("tuple", (child.result_type for child in self.children.values()))
            case "Attr":
                return self.declared_type
            case "block_attrs":
                return Type.of("map", [self.declared_type])
            case "default":
                return self.child("primary").result_type
            case "literal":
                return type_of(evaluate_literal(self.source))
        result = self.child("nested").result_type
        for collection in ["map"] * len(self.labels) + [self.kind.removeprefix("block_")] * (self.kind in REPEATED):
            result = Type.of(collection, [result])
        return result


def read_schema(spec: Spec, path: str = "spec", implied_name: str = "") -> Node:
    kind = spec.WhichOneof("block")
    if kind is None:
        return Node("", path)
    member = getattr(spec, kind)
    specs: dict[str, Spec]
    if kind == "object":
        specs = dict(sorted(member.attributes.items()))
    elif kind == "array":
        specs = {str(position): value for position, value in enumerate(member.values)}
    else:
        specs = {described.name: value for described, value in member.ListFields() if isinstance(value, Spec)}
    keys_name = kind == "object"
    return Node(
        kind,
        path,
        {key: read_schema(child, f"{path}.{key:.80}", key if keys_name else "") for key, child in specs.items()},
        name=(member.name or implied_name) if kind in READING else "",
        source=member.value if kind == "literal" else getattr(member, "type", ""),
        required=getattr(member, "required", False),
        min_items=getattr(member, "min_items", 0),
        max_items=getattr(member, "max_items", 0),
        labels=tuple(getattr(member, "labels", ())),
    )
