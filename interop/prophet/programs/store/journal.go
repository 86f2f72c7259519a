package main

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/matrixorigin/matrixcube/components/prophet/pb/metapb"
	"github.com/matrixorigin/matrixcube/pb/meta"
)

// journal knows this store's replicas, and writes a line for each change of one.
type journal struct {
	sync.Mutex
	out      *json.Encoder
	replicas map[uint64]*replica
}

type replica struct {
	shard           meta.Shard
	leads, measured bool
}

type description struct {
	Shard    uint64   `json:"shard"`
	Group    uint64   `json:"group"`
	Start    string   `json:"start"`
	End      string   `json:"end"`
	Version  uint64   `json:"version"`
	ConfVer  uint64   `json:"conf_ver"`
	Retired  bool     `json:"retired"`
	Data     string   `json:"data"`
	Voters   []uint64 `json:"voters"`
	Learners []uint64 `json:"learners"`
}

func describe(shard meta.Shard) description {
	described := description{
		shard.ID, shard.Group, hex.EncodeToString(shard.Start), hex.EncodeToString(shard.End),
		shard.Epoch.Version, shard.Epoch.ConfVer, isRetired(shard), string(shard.Data), []uint64{}, []uint64{},
	}
	for _, member := range shard.Replicas {
		if member.Role == metapb.ReplicaRole_Learner {
			described.Learners = append(described.Learners, member.ContainerID)
		} else {
			described.Voters = append(described.Voters, member.ContainerID)
		}
	}
	return described
}

func isRetired(shard meta.Shard) bool {
	return shard.State == metapb.ResourceState_Destroying || shard.State == metapb.ResourceState_Destroyed
}

func newJournal() *journal {
	return &journal{out: json.NewEncoder(os.Stdout), replicas: map[uint64]*replica{}}
}

func (j *journal) Created(shard meta.Shard)        { j.write("created", shard) }
func (j *journal) Updated(shard meta.Shard)        { j.write("updated", shard) }
func (j *journal) Splited(shard meta.Shard)        { j.write("split", shard) }
func (j *journal) Destroyed(shard meta.Shard)      { j.write("destroyed", shard) }
func (j *journal) BecomeLeader(shard meta.Shard)   { j.write("leads", shard) }
func (j *journal) BecomeFollower(shard meta.Shard) { j.write("follows", shard) }

// SnapshotApplied is never called by v0.3.0.
func (j *journal) SnapshotApplied(meta.Shard) {}

func (j *journal) write(event string, shard meta.Shard) {
	j.Lock()
	defer j.Unlock()
	known := j.replicas[shard.ID]
	switch {
	case event == "created":
		j.replicas[shard.ID] = &replica{shard: shard}
	case event == "destroyed":
		delete(j.replicas, shard.ID)
	case known == nil || event == "snapshot":
	case event == "follows" && !known.leads:
		return
	default:
		known.shard = shard
		known.leads = event == "leads" || (known.leads && event != "follows")
	}
	must(j.out.Encode(struct {
		Time  float64 `json:"time"`
		Event string  `json:"event"`
		description
	}{float64(time.Now().UnixMicro()) / 1e6, event, describe(shard)}))
}

func (j *journal) measured(shard uint64) {
	j.Lock()
	defer j.Unlock()
	if known := j.replicas[shard]; known != nil {
		known.measured = true
	}
}

func (j *journal) all() (copies []replica) {
	j.Lock()
	defer j.Unlock()
	for _, each := range j.replicas {
		copies = append(copies, *each)
	}
	return copies
}

func (j *journal) unmeasured() (shards []meta.Shard) {
	for _, each := range j.all() {
		if !each.measured && len(each.shard.Replicas) > 0 && !isRetired(each.shard) {
			shards = append(shards, each.shard)
		}
	}
	return shards
}
