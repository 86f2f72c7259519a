"""As much of a Kubernetes client as the tests need."""

import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import requests

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import text

PATIENCE_SECONDS = 240.0
"""Well beyond Crossplane's own deadline of two minutes."""

Found = TypeVar("Found")


class Refused(Exception):
    """The API server's answer was an error."""


def until(
    look: Callable[[], Found | None], what: Callable[[], object] = str, *, seconds: float = PATIENCE_SECONDS
) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{look} did not hold within {seconds:g} s: {what()}")
        time.sleep(0.5)
    return found


class Kubernetes:
    """An object is named by any body with its apiVersion, kind, name and namespace."""

    def __init__(self, url: str, token: str, certificate: Path) -> None:
        self._url = url
        self._certificate = str(certificate)
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["Authorization"] = f"Bearer {token}"
        self._session.mount("https://", requests.adapters.HTTPAdapter(pool_maxsize=100))

    def answers(self, path: str) -> bool:
        try:
            return self._send("GET", path).ok
        except OSError:
            return False

    def serves(self, body: Object) -> bool:
        return self.answers(_collection(body))

    def get(self, body: Object) -> Object:
        """Empty if it does not exist."""
        response = self._send("GET", _path(body))
        return {} if response.status_code == 404 else _checked(response)

    def find(self, body: Object, **selectors: str) -> list[Object]:
        items: list[Object] = _checked(self._send("GET", _collection(body), params=selectors))["items"]
        return [{"apiVersion": body["apiVersion"], "kind": body["kind"]} | item for item in items]

    def create(self, body: Object) -> Object:
        return _checked(self._send("POST", _collection(body), json=body))

    def patch(self, body: Object, change: Object, subresource: str = "") -> Object:
        headers = {"Content-Type": "application/merge-patch+json"}
        return _checked(self._send("PATCH", _path(body) + subresource, json=change, headers=headers))

    def apply(self, body: Object) -> int:
        """Server-side, as Crossplane writes. Returns the status of the answer."""
        headers, query = {"Content-Type": "application/apply-patch+yaml"}, {"fieldManager": "test", "force": "true"}
        return self._send("PATCH", _path(body), json=body, headers=headers, params=query).status_code

    def delete(self, body: Object) -> None:
        _checked(self._send("DELETE", _path(body)))

    def changes(self, body: Object, since: Object, seconds: int = 1, **selectors: str) -> Iterator[Object]:
        """Every state of the objects of this kind after that one was read, however briefly it lasted."""
        version = text(since, "metadata", "resourceVersion")
        query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": seconds, **selectors}
        with self._send("GET", _collection(body), params=query, stream=True, timeout=seconds + 60) as response:
            for event in map(json.loads, response.iter_lines(chunk_size=None)):
                if event["type"] == "ERROR":
                    raise Refused(event["object"]["message"])
                yield event["object"]

    def _send(self, method: str, path: str, timeout: float = 90, **options: Any) -> requests.Response:
        return self._session.request(method, self._url + path, verify=self._certificate, timeout=timeout, **options)


def named(api_version: str, kind: str, name: str = "", namespace: str = "") -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _collection(body: Object) -> str:
    version, namespace = body["apiVersion"], text(body, "metadata", "namespace")
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{within}/{body['kind'].lower()}s"


def _path(body: Object) -> str:
    return f"{_collection(body)}/{body['metadata']['name']}"


def _checked(response: requests.Response) -> Object:
    if not response.ok:
        raise Refused(response.text)
    body: Object = response.json()
    return body
