"""Builds hclspec trees, one function for each kind of node."""

from wireproof_protos.pb import nomad_hclspec as pb
from wireproof_protos.pb.nomad_hclspec import Spec


def object_(**attributes: Spec) -> Spec:
    return Spec(object=pb.Object(attributes=attributes))


def array(*values: Spec) -> Spec:
    return Spec(array=pb.Array(values=values))


def attr(type_: str, name: str = "", *, required: bool = False) -> Spec:
    return Spec(Attr=pb.Attr(name=name, type=type_, required=required))


def block(nested: Spec | None, name: str = "", *, required: bool = False) -> Spec:
    return Spec(block_value=pb.Block(name=name, required=required, nested=nested))


def block_attrs(type_: str, name: str = "", *, required: bool = False) -> Spec:
    return Spec(block_attrs=pb.BlockAttrs(name=name, type=type_, required=required))


def block_list(nested: Spec | None, name: str = "", *, min_items: int = 0, max_items: int = 0) -> Spec:
    return Spec(block_list=pb.BlockList(name=name, min_items=min_items, max_items=max_items, nested=nested))


def block_set(nested: Spec | None, name: str = "", *, min_items: int = 0, max_items: int = 0) -> Spec:
    return Spec(block_set=pb.BlockSet(name=name, min_items=min_items, max_items=max_items, nested=nested))


def block_map(nested: Spec | None, *labels: str, name: str = "") -> Spec:
    return Spec(block_map=pb.BlockMap(name=name, labels=labels, nested=nested))


def default(primary: Spec | None, otherwise: Spec | None) -> Spec:
    return Spec(default=pb.Default(primary=primary, default=otherwise))


def literal(source: str) -> Spec:
    return Spec(literal=pb.Literal(value=source))
