"""NOM-TOPO: the machines that a plugin may be told of."""

from collections.abc import Mapping

from hypothesis.strategies import SearchStrategy

from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, for_all
from wireproof_conformance.nomad import topologies
from wireproof_conformance.nomad.configuring import refused
from wireproof_conformance.nomad.consequences import DEAD_AND_LATE, check, tolerated
from wireproof_conformance.nomad.session import PluginSession
from wireproof_conformance.nomad.topologies import AWKWARD, PLAIN, WITHOUT_NODES
from wireproof_protos.nomad.methods import PLUGIN_INFO
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology import Topology

_ON_SUCH_A_MACHINE = f"{DEAD_AND_LATE} That happens on such a machine."


def _own_machine(session: PluginSession, *, with_distances: bool) -> dict[str, Topology]:
    own = session.topology
    return {"the machine from --topology": own} if own and bool(own.distances) == with_distances else {}


def _expect_taken(
    session: PluginSession, examples: Mapping[str, Topology | None], generated: SearchStrategy[Topology] | None = None
) -> None:
    configuring = session.configuring
    _ = configuring.service_request

    def send(topology: Topology | None, what: str = "a generated topology", *, first_call: bool = False) -> None:
        session.run.transcript.start_exchange()
        request = configuring.on(topology)
        answer = session.instances.fresh().set_config(request) if first_call else configuring.attempt(request)
        if not answer.ok:
            failure = refused(answer, request, f"SetConfig with {what}", "it takes a plain machine with one node")
            failure.consequence = _ON_SUCH_A_MACHINE
            raise failure

    for position, (what, topology) in enumerate(examples.items()):
        # A plugin may look at the topology only once, so one example always goes to a new process.
        send(topology, what, first_call=position == 0 and session.instances.launchable)
    if generated is not None:
        for_all(session.run, generated, send, examples=20 if configuring.rereads else 3)


@check(
    "NOM-TOPO-001",
    MUST,
    "SetConfig accepts a topology with one NUMA node and an empty table of distances (SLIT).",
    _ON_SUCH_A_MACHINE,
    impact=Impact.STATEFUL,
)
def test_no_distances(session: PluginSession) -> None:
    examples = {"one node and no distances, as on most virtual machines": PRESETS["cloud-vm"]}
    _expect_taken(session, examples | _own_machine(session, with_distances=False), topologies.fallbacks())


@check(
    "NOM-TOPO-002",
    MUST,
    "SetConfig accepts a topology with several NUMA nodes, gaps in node ids, mixed core grades, disabled cores, zero "
    "speeds and compute overrides.",
    _ON_SUCH_A_MACHINE,
    impact=Impact.STATEFUL,
)
def test_real_machines(session: PluginSession) -> None:
    examples = {"the NUMA nodes 0, 2 and 3, cores of different kinds and compute overrides": AWKWARD}
    examples |= {f"the preset {name}": preset for name, preset in PRESETS.items() if preset.distances}
    _expect_taken(session, examples | _own_machine(session, with_distances=True), topologies.machines())


@check(
    "NOM-TOPO-003",
    SHOULD,
    "SetConfig accepts the oddities that real hosts send: a repeated core id 0, or more MHz withheld than exist.",
    _ON_SUCH_A_MACHINE,
    impact=Impact.STATEFUL,
)
def test_oddities(session: PluginSession) -> None:
    examples = {
        "a second core 0, as from a machine with an offline CPU": topologies.with_offline_cpu(PLAIN),
        "more MHz withheld than exist": topologies.overdrawn(PLAIN),
    }
    _expect_taken(session, examples)


@check(
    "NOM-TOPO-004",
    SHOULD,
    "SetConfig accepts `driver` without a topology, and a topology without nodes.",
    _ON_SUCH_A_MACHINE,
    impact=Impact.STATEFUL,
)
def test_no_topology(session: PluginSession) -> None:
    examples = {
        "no topology, as from Nomad before 1.7": None,
        "no nodes, as from an agent whose cpu fingerprinter is off": WITHOUT_NODES,
    }
    _expect_taken(session, examples)


@check(
    "NOM-TOPO-005",
    SHOULD,
    "The plugin survives a table of distances (SLIT) whose length is not `dimension` squared. It may refuse the table.",
    tolerated("Nomad never sends such a table, but another host may."),
    impact=Impact.HAZARDOUS,
    last=True,
)
def test_survives_a_wrong_slit(session: PluginSession) -> None:
    _ = session.configuring.service_request
    for values in ([10, 21, 21], [10, 21, 21, 10, 10]):
        request = session.configuring.on(PRESETS["two-socket"])
        request.nomad_config.driver.Topology.distances.values[:] = values
        plugin = session.instances.fresh()
        session.run.transcript.start_exchange()
        answer = plugin.set_config(request)
        if answer.died or (answer := plugin.call(PLUGIN_INFO)).died:
            subject = f"SetConfig with a SLIT of dimension 2 and {len(values)} values"
            raise Failed(subject, expected="any gRPC status, and a plugin that still answers", received=answer.text)
