"""The result of a test: a Performance message, which travels inside a pickle."""

from collections.abc import Mapping

from google.protobuf.message import DecodeError

from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.coala.pickles import Built, Global, Span, Unreadable, brief, read_pickle
from wireproof_protos.coala.writer import write_pickle
from wireproof_protos.pb import coala as pb


def write_performance(metrics: Mapping[str, float], dialect: Dialect) -> bytes:
    encoded = dialect.to_wire(pb.Performance(metric=metrics)).SerializeToString(deterministic=True)
    return write_pickle(Built(_class(dialect), state={"serialized": encoded}))


def read_performance(data: bytes, dialect: Dialect) -> dict[str, float]:
    match read_pickle(data):
        case Built(maker, (), {"serialized": Span(encoded)}) if maker == _class(dialect):
            message = dialect.to_wire(pb.Performance())
        case other:
            raise Unreadable(f"expected a pickled {_class(dialect)} with its encoding as state, found {brief(other)}")
    try:
        message.ParseFromString(bytes(encoded))
    except DecodeError:
        raise Unreadable("the pickled Performance does not hold a valid protobuf encoding") from None
    return dict(sorted(dialect.from_wire(message).metric.items()))


def _class(dialect: Dialect) -> Global:
    return Global(f"{dialect.name}.pb.server_service_pb2", "Performance")
