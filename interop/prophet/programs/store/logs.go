package main

import (
	"math"

	"github.com/matrixorigin/matrixcube/pb/meta"
	"github.com/matrixorigin/matrixcube/pb/rpc"
	"github.com/matrixorigin/matrixcube/server"
	"go.etcd.io/etcd/raft/v3"
	"go.etcd.io/etcd/raft/v3/raftpb"
)

// Split leaves each piece's log as a compaction of its first entry would. v0.3.0 sends a new replica the whole log in
// place of a snapshot, although the keys that a piece took over from its parent are in no entry, and so loses them.
func (d *data) Split(parent meta.ShardMetadata, pieces []meta.ShardMetadata, context []byte) error {
	if err := d.DataStorage.Split(parent, pieces, context); err != nil || *stockLogs {
		return err
	}
	info, err := (&meta.SnapshotInfo{Dummy: true}).Marshal()
	must(err)
	mark := raft.Ready{Snapshot: raftpb.Snapshot{Data: info, Metadata: raftpb.SnapshotMetadata{Index: 1, Term: 1}}}
	for _, piece := range pieces {
		batch := d.logs.NewWorkerContext()
		must(d.logs.SaveRaftState(piece.ShardID, 0, mark, batch))
		batch.Close()
		must(d.logs.RemoveEntriesTo(piece.ShardID, 0, 1))
	}
	return nil
}

// compaction drops all of a shard's log that has been synced, as a store does by itself after 256 entries.
// A store exits if it is asked for an index that it has dropped already.
func compaction() server.CustomRequest {
	command, err := (&rpc.CompactLogRequest{CompactIndex: math.MaxInt64}).Marshal()
	must(err)
	return server.CustomRequest{CustomType: uint64(rpc.AdminCmdType_CompactLog), Cmd: command, Admin: true}
}
