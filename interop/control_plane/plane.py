"""etcd, kube-apiserver, Kubernetes' garbage collector and Crossplane. There is no node and no provider.

Crossplane listens on every interface and has no flag against it, so this runs only under interop/loopback-only.
"""

import base64
import contextlib
import json
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from interop.control_plane.installs import KUBERNETES
from interop.control_plane.kubernetes import Kubernetes, named, until
from interop.crossplane.installs import CROSSPLANE
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import condition_status

NAMESPACE = "crossplane-system"
HOST = "localhost"
"""Crossplane issues a certificate in the name of a Service, so the Services are called this."""

_REVISION = "pkg.crossplane.io/v1", "FunctionRevision"
_IMAGE = "localhost:1/never/pulled:v1"


class ControlPlane:
    api: Kubernetes

    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self._folder = folder
        self._stack = stack
        self._kubeconfig = folder / "kubeconfig"
        self._metrics_port = free_address().port
        self.function_certificates = folder / "function"

    def start(self, argv: Iterable[object], environment: Mapping[str, str | None] | None = None) -> Process:
        process = Process(list(map(str, argv)), environment)
        self._stack.callback(process.stop, 0)
        return process

    def define(self, definitions: Iterable[Object]) -> None:
        """CRDs and XRDs."""
        for definition in [self.api.create(each) for each in definitions]:
            until(lambda: condition_status(self.api.get(definition), "Established") == "True")  # noqa: B023

    def register(self, function: str, port: int) -> None:
        """In place of a package. It is paused, or Crossplane would point it at a Service."""
        revision = _revision(function)
        revision["metadata"]["annotations"] = {"crossplane.io/paused": "true"}
        self.api.create(revision)
        status = {"endpoint": f"passthrough:///{HOST}:{port}", "capabilities": ["composition", "operation"]}
        self.api.patch(revision, {"status": status}, "/status")

    def function_deployment(self) -> Object:
        """What Crossplane would run a function with, once its package is healthy."""
        healthy = {"type": "RevisionHealthy", "status": "True", "reason": "HealthyPackageRevision"}
        status = {"conditions": [healthy | {"lastTransitionTime": "2025-01-01T00:00:00Z"}]}

        def deployed() -> Object:
            self.api.patch(_revision(HOST), {"status": status | {"resolvedImage": _IMAGE}}, "/status")
            return self.api.get(named("apps/v1", "Deployment", HOST, NAMESPACE))

        return until(deployed, lambda: self.api.get(_revision(HOST)))

    def reconciles(self, plural: str) -> int:
        """By Crossplane's own count, of the XRs with this plural and group."""
        with requests.Session() as session:
            session.trust_env = False
            metrics = session.get(f"http://127.0.0.1:{self._metrics_port}/metrics", timeout=60).text
        counts = re.findall(rf'controller_runtime_reconcile_total{{controller="composite/{plural}".*}} (\d+)', metrics)
        return sum(map(int, counts))

    def start_kubernetes(self) -> None:
        programs, folder = KUBERNETES.folder / "env/bin", self._folder
        clients, peers, secure = f"http://{free_address()}", f"http://{free_address()}", free_address()
        etcd = {
            "data-dir": folder / "etcd",
            **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), clients),
            **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peers),
            "initial-cluster": f"default={peers}",
        }
        self.start([programs / "etcd", *_flags(etcd)])
        token, key = secrets.token_hex(16), folder / "accounts.key"
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        key.write_bytes(
            rsa.generate_private_key(65537, 2048).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
        )
        settings = {
            "etcd-servers": clients,
            **dict.fromkeys(("bind-address", "advertise-address"), secure.host),
            "secure-port": secure.port,
            "endpoint-reconciler-type": "none",
            "cert-dir": folder,
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            **dict.fromkeys(("service-account-key-file", "service-account-signing-key-file"), key),
            "service-account-issuer": f"https://{secure}",
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        server = self.start([programs / "kube-apiserver", *_flags(settings)])
        cluster = {"server": f"https://{secure}", "certificate-authority": str(folder / "apiserver.crt")}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self._kubeconfig.write_text(json.dumps(kubeconfig))
        self.api = Kubernetes(f"https://{secure}", token, folder / "apiserver.crt")
        until(lambda: self.api.answers("/readyz"), lambda: server.output[-3000:])

    def start_garbage_collector(self) -> None:
        """It looks for new kinds only every 30 s, so define them first."""
        settings = {"kubeconfig": self._kubeconfig, "controllers": "garbagecollector", "secure-port": 0}
        self.start([KUBERNETES.folder / "env/bin/kube-controller-manager", *_flags(settings), "--leader-elect=false"])

    def start_crossplane(self) -> None:
        api, program, cluster = self.api, CROSSPLANE.folder / "crossplane", CROSSPLANE.folder / "source/cluster"
        api.create(named("v1", "Namespace", NAMESPACE))
        api.create(named("v1", "ServiceAccount", "crossplane", NAMESPACE))
        webhook_port = free_address().port
        environment = {
            "KUBECONFIG": self._kubeconfig,
            "CRDS_PATH": cluster / "crds",
            "WEBHOOK_CONFIGS_PATH": cluster / "webhookconfigurations",
            "WEBHOOK_SERVICE_NAME": HOST,
            "WEBHOOK_SERVICE_NAMESPACE": NAMESPACE,
            **dict.fromkeys(("WEBHOOK_SERVICE_PORT", "WEBHOOK_PORT"), webhook_port),
            "METRICS_PORT": self._metrics_port,
            "HEALTH_PROBE_PORT": free_address().port,
            "XPKG_CACHE_DIR": self._folder / "packages",
            "TLS_CA_SECRET_NAME": "crossplane-root-ca",
            **{f"TLS_{side}_SECRET_NAME": side.lower() for side in ("SERVER", "CLIENT")},
            **{f"TLS_{side}_CERTS_DIR": self._folder / side.lower() for side in ("SERVER", "CLIENT")},
        }
        variables = {name: str(value) for name, value in environment.items()}
        inits: list[Process] = []

        def initialised() -> bool:
            """It fails if its own CRDs are not served yet. Kubernetes would start it again too."""
            inits.append(self.start([program, "core", "init"], variables))
            until(lambda: inits[-1].exit_status is not None)
            return inits[-1].exit_status == 0

        until(initialised, lambda: inits[-1].output)
        for secret in ("server", "client"):
            self._mount(secret)

        # With no nodes, a Service leads nowhere.
        hooks = api.get(
            named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "crossplane-no-usages")
        )
        for client in (hook["clientConfig"] for hook in hooks["webhooks"]):
            client["url"] = f"https://{HOST}:{webhook_port}{client.pop('service')['path']}"
        api.patch(hooks, {"webhooks": hooks["webhooks"]})

        self.crossplane = self.start([program, "core", "start", "--enable-operations"], variables)
        revision = _revision(HOST)
        revision["spec"] |= {"tlsServerSecretName": "function", "runtimeConfigRef": {"name": "default"}}
        api.create(revision)
        self._mount("function", lambda: (api.get(revision), self.crossplane.output[-3000:]))

    def _mount(self, secret: str, what: Callable[[], object] = str) -> None:
        data = until(lambda: self.api.get(named("v1", "Secret", secret, NAMESPACE)).get("data"), what)
        (self._folder / secret).mkdir()
        for name, content in data.items():
            (self._folder / secret / name).write_bytes(base64.b64decode(content))


@contextlib.contextmanager
def control_plane(folder: Path, definitions: Iterable[Object]) -> Iterator[ControlPlane]:
    _heading, *routes = Path("/proc/self/net/route").read_text().splitlines()
    if routes:
        raise RuntimeError("Crossplane listens on every interface. Run this under interop/loopback-only.")
    with contextlib.ExitStack() as stack:
        plane = ControlPlane(folder, stack)
        plane.start_kubernetes()
        plane.start_crossplane()
        plane.define(definitions)
        plane.start_garbage_collector()
        yield plane


def _revision(function: str) -> Object:
    revision = named(*_REVISION, function)
    revision["metadata"]["labels"] = {"pkg.crossplane.io/package": function}
    return revision | {"spec": {"desiredState": "Active", "image": _IMAGE, "revision": 1, "packagePullPolicy": "Never"}}


def _flags(settings: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]
