"""As much of etcd's v3 API as a Prophet needs, through the JSON gateway that etcd serves on its client port."""

import base64
import http.client
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError

TIMEOUT_SECONDS = 2


class EtcdError(Exception):
    """No member of etcd served the request."""


class Entry(NamedTuple):
    value: bytes
    lease: str


def parse_endpoints(text: str) -> list[Address]:
    """As in a store's `ExternalEtcd`, with commas between them."""
    endpoints = []
    for url in text.split(","):
        plain = url.strip().removeprefix("http://").removesuffix("/")
        if "/" in plain or plain.startswith("unix:"):
            raise InputError(f"--etcd {url}: give http://HOST:PORT. Stores reach etcd in no other way.")
        endpoints.append(Address.parse(plain))
    return endpoints


class Etcd:
    """Every call blocks."""

    def __init__(self, endpoints: Sequence[Address]) -> None:
        self._endpoints = list(endpoints)

    def under(self, prefix: str) -> dict[str, Entry]:
        """By the rest of each key."""
        end = prefix[:-1] + chr(ord(prefix[-1]) + 1)
        found = self._call("kv/range", key=_text(prefix), range_end=_text(end)).get("kvs", ())
        return {
            base64.b64decode(each["key"]).decode(errors="replace").removeprefix(prefix): Entry(
                base64.b64decode(each.get("value", "")), each.get("lease", "")
            )
            for each in found
        }

    def put(self, key: str, value: bytes) -> None:
        self._call("kv/put", key=_text(key), value=_text(value))

    def create(self, key: str, value: bytes, lease: str) -> bool:
        """False if the key exists."""
        absent = {"key": _text(key), "target": "CREATE", "create_revision": 0}
        put = {"request_put": {"key": _text(key), "value": _text(value), "lease": lease}}
        return bool(self._call("kv/txn", compare=[absent], success=[put]).get("succeeded"))

    def grant(self, seconds: int) -> str:
        return str(self._call("lease/grant", TTL=seconds)["ID"])

    def renew(self, lease: str) -> bool:
        """False if it has run out."""
        return "TTL" in self._call("lease/keepalive", ID=lease)

    def revoke(self, lease: str) -> None:
        self._call("lease/revoke", ID=lease)

    def _call(self, method: str, **request: Any) -> dict[str, Any]:
        for _ in range(len(self._endpoints)):
            endpoint = self._endpoints[0]
            try:
                return _post(endpoint, method, request)
            except (OSError, ValueError, http.client.HTTPException) as error:
                problem = f"{endpoint}: {getattr(error, 'strerror', None) or error}"
                self._endpoints.append(self._endpoints.pop(0))
        raise EtcdError(problem)


def _post(endpoint: Address, method: str, request: dict[str, Any]) -> dict[str, Any]:
    connection = http.client.HTTPConnection(endpoint.host, endpoint.port, timeout=TIMEOUT_SECONDS)
    try:
        connection.request("POST", f"/v3/{method}", json.dumps(request))
        response = connection.getresponse()
        body = response.read()
    finally:
        connection.close()
    if response.status == http.client.OK and isinstance(answer := json.loads(body), dict):
        # An answer from a stream comes wrapped, and so does its error.
        unwrapped: dict[str, Any] = answer.get("result", answer)
        if "header" in unwrapped:
            return unwrapped
    raise ValueError(f"it answers {response.status} {body!r:.200}")


def _text(data: str | bytes) -> str:
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()
