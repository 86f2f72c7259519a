// Makes every call of MatrixCube's own client against one empty Prophet, with a watcher open throughout.
// It prints what it saw as one JSON object, and exits with 1 at the first call that fails.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/roaring64"
	"github.com/fagongzi/util/protoc"
	"github.com/matrixorigin/matrixcube/components/prophet"
	"github.com/matrixorigin/matrixcube/components/prophet/event"
	"github.com/matrixorigin/matrixcube/components/prophet/metadata"
	"github.com/matrixorigin/matrixcube/components/prophet/pb/metapb"
	"github.com/matrixorigin/matrixcube/components/prophet/pb/rpcpb"
	"github.com/matrixorigin/matrixcube/components/prophet/util"
	"github.com/matrixorigin/matrixcube/pb/meta"
	"github.com/matrixorigin/matrixcube/raftstore"
	"go.uber.org/zap"

	"wireproof/prophet/cube"
)

const patience = 30 * time.Second

type tour struct {
	client prophet.Client
	stores []uint64
	called map[string]bool
	seen   map[string]interface{}

	mu     sync.Mutex
	events map[string]int
	shards map[string]rpcpb.ResourceEventData // The latest event of each `unique`.
}

func main() {
	address := flag.String("address", "127.0.0.1:10001", "the Prophet to call")
	flag.Parse()
	t := &tour{
		called: map[string]bool{},
		seen:   map[string]interface{}{},
		events: map[string]int{},
		shards: map[string]rpcpb.ResourceEventData{},
	}
	t.client = prophet.NewClient(cube.ProtobufAdapter(), prophet.WithLogger(zap.NewNop()),
		prophet.WithLeaderGetter(func() *metapb.Member { return &metapb.Member{ID: 1, Addr: *address} }))

	t.watch()
	t.putStores()
	shard := t.growShard()
	t.putRules(shard)
	t.splitAndDestroy(shard)
	t.createAndRemove()
	t.usePool()
	t.did("Close", t.client.Close())
	t.report()
}

func (t *tour) did(call string, err error) {
	if err != nil {
		log.Fatalf("%s: %v", call, err)
	}
	t.called[call] = true
}

func (t *tour) await(what string, condition func() bool) {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		t.mu.Lock()
		met := condition()
		t.mu.Unlock()
		if met {
			return
		}
		if time.Now().After(deadline) {
			log.Fatalf("waited in vain for %s", what)
		}
	}
}

func (t *tour) id() uint64 {
	id, err := t.client.AllocID()
	t.did("AllocID", err)
	return id
}

// The client subscribes again, and so gets another init event, whenever it dislikes a message.
func (t *tour) watch() {
	watcher, err := t.client.NewWatcher(uint32(event.EventFlagAll))
	t.did("NewWatcher", err)
	go func() {
		for notified := range watcher.GetNotify() {
			t.mu.Lock()
			t.events[event.EventTypeName(notified.Type)]++
			if notified.Type == event.EventResource {
				t.shards[decoded(*notified.ResourceEvent).Unique] = *notified.ResourceEvent
			}
			t.mu.Unlock()
		}
	}()
	t.await("the init event", func() bool { return t.events["init"] > 0 })
}

func (t *tour) putStores() {
	for n := 1; n <= 3; n++ {
		id := t.id()
		store := cube.ProtobufAdapter().NewContainer()
		store.SetID(id)
		store.SetAddrs(fmt.Sprintf("store-%d.invalid:1", n), fmt.Sprintf("store-%d.invalid:2", n))
		t.did("PutContainer", t.client.PutContainer(store))
		stats := metapb.ContainerStats{ContainerID: id, Capacity: 1 << 40, Available: 1 << 40}
		_, err := t.client.ContainerHeartbeat(rpcpb.ContainerHeartbeatReq{Stats: stats})
		t.did("ContainerHeartbeat", err)
		t.stores = append(t.stores, id)
	}
	store, err := t.client.GetContainer(t.stores[2])
	t.did("GetContainer", err)
	t.seen["store_address"] = store.Addr()
}

// growShard reports a shard with one replica, and carries out commands until it has three voters.
func (t *tour) growShard() meta.Shard {
	commands, err := t.client.GetResourceHeartbeatRspNotifier()
	t.did("GetResourceHeartbeatRspNotifier", err)
	// The client registers for the store that it put last.
	leader := metapb.Replica{ID: t.id(), ContainerID: t.stores[2]}
	shard := meta.Shard{ID: t.id(), Unique: "first", Epoch: metapb.ResourceEpoch{ConfVer: 1, Version: 1}}
	shard.Replicas = []metapb.Replica{leader}
	var obeyed []string
	for deadline := time.Now().Add(patience); len(obeyed) < 4 && time.Now().Before(deadline); {
		t.heartbeat(shard)
		select {
		case command := <-commands:
			if change := command.ConfigChange; change != nil && command.ResourceEpoch.ConfVer == shard.Epoch.ConfVer {
				if last := len(shard.Replicas) - 1; shard.Replicas[last].ID == change.Replica.ID {
					shard.Replicas = shard.Replicas[:last]
				}
				shard.Replicas = append(shard.Replicas, change.Replica)
				shard.Epoch.ConfVer++
				obeyed = append(obeyed, change.ChangeType.String())
			}
		case <-time.After(time.Second):
		}
	}
	t.heartbeat(shard)
	t.seen["commands"] = obeyed
	return shard
}

func (t *tour) heartbeat(shard meta.Shard) {
	request := rpcpb.ResourceHeartbeatReq{Term: 1, Leader: &shard.Replicas[0]}
	request.GroupKey = util.EncodeGroupKey(shard.Group, nil, nil)
	t.did("ResourceHeartbeat", t.client.ResourceHeartbeat(raftstore.NewResourceAdapterWithShard(shard), request))
}

func (t *tour) putRules(shard meta.Shard) {
	rule := rpcpb.PlacementRule{GroupID: "prophet", ID: "override", Index: 1, Override: true, Count: 3}
	t.did("PutPlacementRule", t.client.PutPlacementRule(rule))
	applied, err := t.client.GetAppliedRules(shard.ID)
	t.did("GetAppliedRules", err)
	var ids []string
	for _, rule := range applied {
		ids = append(ids, rule.ID)
	}
	t.seen["applied_rules"] = ids

	t.did("AddSchedulingRule", t.client.AddSchedulingRule(7, "by-table", "table"))
	rules, err := t.client.GetSchedulingRules()
	t.did("GetSchedulingRules", err)
	var labels []string
	for _, rule := range rules {
		labels = append(labels, rule.GroupByLabel)
	}
	t.seen["group_labels"] = labels
}

func (t *tour) splitAndDestroy(shard meta.Shard) {
	entries, err := t.client.AskBatchSplit(raftstore.NewResourceAdapterWithShard(shard), 2)
	t.did("AskBatchSplit", err)
	var sizes []int
	for _, entry := range entries {
		sizes = append(sizes, len(entry.NewReplicaIDs))
	}
	t.seen["split_replicas"] = sizes

	state, err := t.client.CreateDestroying(shard.ID, 42, false, []uint64{1, 2})
	t.did("CreateDestroying", err)
	states := []string{state.String()}
	status, err := t.client.GetDestroying(shard.ID)
	t.did("GetDestroying", err)
	t.seen["destroying_index"] = status.GetIndex()
	for _, replica := range []uint64{1, 2} {
		state, err = t.client.ReportDestroyed(shard.ID, replica)
		t.did("ReportDestroyed", err)
		states = append(states, state.String())
	}
	t.seen["destroying_states"] = states

	answer, err := t.client.CheckResourceState(roaring64.BitmapOf(shard.ID, 1<<40))
	t.did("CheckResourceState", err)
	t.seen["only_it_is_destroyed"] = reflect.DeepEqual(util.MustUnmarshalBM64(answer.Destroyed).ToArray(),
		[]uint64{shard.ID}) && util.MustUnmarshalBM64(answer.Destroying).IsEmpty()
}

func (t *tour) createAndRemove() {
	wanted := func(group uint64, unique string) metadata.Resource {
		return raftstore.NewResourceAdapterWithShard(meta.Shard{Group: group, Unique: unique})
	}
	t.did("AsyncAddResources", t.client.AsyncAddResources(wanted(1, "plain")))
	t.did("AsyncAddResourcesWithLeastPeers",
		t.client.AsyncAddResourcesWithLeastPeers([]metadata.Resource{wanted(2, "least")}, []int{3}))
	var created meta.Shard
	t.await("both create events", func() bool {
		created = decoded(t.shards["plain"])
		return t.shards["plain"].Create && t.shards["least"].Create
	})
	t.seen["created_replicas"] = len(created.Replicas)
	t.heartbeat(created)
	t.await("the created shard to run", func() bool { return t.shards["plain"].Leader != 0 })
	t.did("AsyncRemoveResources", t.client.AsyncRemoveResources(created.ID))
	t.await("the removed event", func() bool { return t.shards["plain"].Removed })
}

func (t *tour) usePool() {
	pools := &metapb.ResourcePoolJob{Pools: []metapb.ResourcePool{{Group: 3, Capacity: 1}}}
	job := metapb.Job{Type: metapb.JobType_CreateResourcePool, Content: protoc.MustMarshal(pools)}
	t.did("CreateJob", t.client.CreateJob(job))
	command := protoc.MustMarshal(&meta.ShardsPoolCmd{
		Type:  meta.ShardsPoolCmdType_AllocShard,
		Alloc: &meta.ShardsPoolAllocCmd{Group: 3, Purpose: []byte("tour")},
	})
	var allocated meta.AllocatedShard
	t.await("a shard from the pool", func() bool {
		answer, err := t.client.ExecuteJob(job, command)
		t.did("ExecuteJob", err)
		protoc.MustUnmarshal(&allocated, answer)
		return allocated.ShardID != 0
	})
	t.await("its create event", func() bool { return decoded(t.shards["1-3-1"]).ID == allocated.ShardID })
	t.seen["allocated_at"] = allocated.AllocatedAt
	t.did("RemoveJob", t.client.RemoveJob(job))
}

func (t *tour) report() {
	uncalled := []string{}
	methods := reflect.TypeOf((*prophet.Client)(nil)).Elem()
	for i := 0; i < methods.NumMethod(); i++ {
		if name := methods.Method(i).Name; !t.called[name] {
			uncalled = append(uncalled, name)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen["uncalled"], t.seen["events"] = uncalled, t.events
	t.did("printing", json.NewEncoder(os.Stdout).Encode(t.seen))
}

func decoded(notified rpcpb.ResourceEventData) (shard meta.Shard) {
	protoc.MustUnmarshal(&shard, notified.Data)
	return shard
}
