"""How a report tells of this world's events and messages."""

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reports.quantities import format_quantity
from wireproof_reports.summary import counted
from wireproof_simulator.worlds.prophet.driver.service import Record
from wireproof_simulator.worlds.prophet.raft import messages as raft
from wireproof_simulator.worlds.prophet.store.serving import Answer, Ask

SENTENCES = {
    "elected": "{0} was elected leader for term {1}.",
    "deposed": "{0} stopped leading, in term {1}.",
    "command": "Its leader was told to {0} (reason: {1}).",
    "changed": "It changed to {0}.",
    "snapshot-installed": "{0} installed a snapshot of {2:,} bytes, up to entry {1}.",
    "replica-deleted": "{0} deleted replica {1}.",
    "replica-lost": "{0} lost replica {1} with its disk.",
    "split-proposed": "{0} proposed a split into {1} pieces, the first of them {2}.",
    "split": "It split into the shards {all}.",
    "destroying": "Prophet noted that it is being destroyed.",
    "merge-prepared": "It froze for a merge, at version {0}.",
    "merge-abandoned": "It gave the merge up, at version {0}.",
    "merged": "It absorbed shard {0}, and has version {1}.",
    "request-failed": "A client gave up on a {0}.",
    "store-joined": "It joined, as the store with the id {0}.",
    "store-offline": "Prophet took it offline.",
    "prophet-elected": "{0} became Prophet's leader.",
    "prophet-deposed": "{0} stopped being Prophet's leader.",
}

_COMMANDS = {
    "configChange": "change a member",
    "configChangeV2": "change members jointly",
    "transferLeader": "hand over the lead",
    "splitResource": "split",
    "merge": "merge",
}


def describe(message: object) -> str:
    """Nothing for a heartbeat that carries no news."""
    match message:
        case raft.Append(term, previous, _, entries, commit) if entries:
            first, last = previous + 1, previous + len(entries)
            which = f"entry {first}" if first == last else f"entries {first} to {last}"
            return f"append {which} (term {term}, commit {commit})"
        case raft.Snapshot(term, last_index, _, _, size, _):
            return f"snapshot up to entry {last_index}, {format_quantity(size, 'bytes')} (term {term})"
        case raft.Accepted(term, match, commit, _) if match > commit:
            return f"has entry {match} (term {term})"
        case raft.Rejected(term, commit, _):
            return f"rejects; it has committed entry {commit} (term {term})"
        case raft.Canvass(term, last_index, last_term, _, trial, _):
            return f"asks for a {'pre-' * trial}vote in term {term} (last entry {last_index}, of term {last_term})"
        case raft.Ballot(term, granted, trial):
            return f"{'grants' if granted else 'refuses'} the {'pre-' * trial}vote (term {term})"
        case raft.TakeOver(term):
            return f"take over (term {term})"
        case raft.Farewell(shard, _, _, merged):
            return "the shard has been merged away" if merged else f"the shard is at confVer {shard.conf_ver}"
        case raft.Absorb(source, _, _):
            return f"absorb shard {source.id}"
        case raft.MergeResult(_, merged):
            return "the merge is done" if merged else "the merge cannot happen"
        case Ask(_, key, write):
            return f"write {write.bit_length()} to key {key.hex()}" if write else f"read key {key.hex()}"
        case Answer(done, value, _):
            return "refused" if not done else f"found {counted(value.bit_count(), 'write')}" if value else "done"
        case rpcpb.ResourceHeartbeatRsp():
            deed = next((words for field, words in _COMMANDS.items() if message.HasField(field)), "destroy it")  # type: ignore[arg-type]
            return f"{deed} (confVer {message.resourceEpoch.confVer})"
        case Record(shard, _, _, term):
            return f"heartbeat: version {shard.version}, confVer {shard.conf_ver}" + f", term {term}" * bool(term)
    return ""
