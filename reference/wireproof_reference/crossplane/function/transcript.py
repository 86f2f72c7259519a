"""A function's transcript, without credentials, connection details or the content of Secrets."""

import base64
import contextlib
from typing import Any

from google.protobuf.message import Message

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plain import plain
from wireproof_protos.plumbing.masking import REDACTED
from wireproof_reference.drivers.transcript import Hide, Transcript


class FunctionTranscript(Transcript):
    def describe(self, message: Message, hide: Hide) -> Any:
        copy = type(message)()
        copy.CopyFrom(message)
        if isinstance(copy, pb.RunFunctionRequest | pb.RunFunctionResponse):
            for values in _secret_maps(copy):
                values.update({key: hide(value).encode() for key, value in values.items()})
        data = plain(copy)
        _empty_secrets(data, hide)
        return data


def _secret_maps(message: pb.RunFunctionRequest | pb.RunFunctionResponse) -> list[Any]:
    states, resources, credentials = [message.desired], [], []
    if isinstance(message, pb.RunFunctionRequest):
        states.append(message.observed)
        found = (*message.required_resources.values(), *message.extra_resources.values())
        resources = [item for each in found for item in each.items]
        credentials = [each.credential_data.data for each in message.credentials.values()]
    resources += [resource for state in states for resource in (state.composite, *state.resources.values())]
    return [values for values in (*credentials, *(each.connection_details for each in resources)) if values]


def _empty_secrets(data: Any, hide: Hide) -> None:
    """At any depth, since a manifest can hold another."""
    if isinstance(data, dict) and data.get("kind") == "Secret":
        for values in (data[name] for name in ("data", "stringData") if isinstance(data.get(name), dict)):
            for key, value in values.items():
                hide(str(value).encode())
                with contextlib.suppress(ValueError):
                    hide(base64.b64decode(str(value), validate=True))
                values[key] = REDACTED
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        _empty_secrets(item, hide)
