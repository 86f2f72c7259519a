package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/matrixorigin/matrixcube/components/prophet"
	"github.com/matrixorigin/matrixcube/components/prophet/cluster"
	"github.com/matrixorigin/matrixcube/components/prophet/metadata"
	"github.com/matrixorigin/matrixcube/components/prophet/pb/metapb"
	"github.com/matrixorigin/matrixcube/pb/meta"
	"github.com/matrixorigin/matrixcube/raftstore"
)

type key []byte

func (k *key) UnmarshalText(text []byte) (err error) {
	*k, err = hex.DecodeString(string(text))
	return err
}

// arguments are those of all requests.
type arguments struct {
	ID, Group  uint64
	IDs        []uint64
	Seats      [][]uint64
	Keys       []key
	Size       int
	Seconds    float64
	Name, Data string
}

func handle(path string, serve func(arguments) (interface{}, error)) {
	http.HandleFunc(path, func(out http.ResponseWriter, request *http.Request) {
		var asked arguments
		var answer interface{}
		err := json.NewDecoder(request.Body).Decode(&asked)
		if err == nil {
			answer, err = serve(asked)
		}
		if err != nil {
			http.Error(out, err.Error(), http.StatusConflict)
			return
		}
		json.NewEncoder(out).Encode(answer)
	})
}

func serveProphet(node prophet.Prophet) {
	handle("/leader", func(arguments) (interface{}, error) { return node.GetLeader().GetName(), nil })
	asLeader := func(path string, serve func(*cluster.RaftCluster, arguments) (interface{}, error)) {
		handle(path, func(asked arguments) (interface{}, error) {
			led := node.(interface{ GetRaftCluster() *cluster.RaftCluster }).GetRaftCluster()
			if led == nil {
				return nil, errors.New("this node does not lead")
			}
			return serve(led, asked)
		})
	}
	// No request of the protocol takes a store offline.
	asLeader("/drain", func(led *cluster.RaftCluster, asked arguments) (interface{}, error) {
		return nil, led.RemoveContainer(asked.ID, false)
	})
	asLeader("/operators", func(led *cluster.RaftCluster, _ arguments) (interface{}, error) {
		running := []string{}
		for _, each := range led.GetOperatorController().GetOperators() {
			running = append(running, each.String())
		}
		return running, nil
	})
	// One shard between each key and the next.
	handle("/create", func(asked arguments) (interface{}, error) {
		var shards []metadata.Resource
		for i, end := range asked.Keys[1:] {
			shard := meta.Shard{Group: asked.Group, Start: asked.Keys[i], End: end, Data: []byte(asked.Data)}
			shard.Unique = asked.Name + hex.EncodeToString(shard.Start)
			shards = append(shards, raftstore.NewResourceAdapterWithShard(shard))
		}
		return nil, node.GetClient().AsyncAddResources(shards...)
	})
	// The same, but each on the stores given, of which the first will lead. Prophet announces them within 10 s.
	handle("/seat", func(asked arguments) (interface{}, error) {
		var failure error
		newID := func() uint64 {
			id, err := node.GetStorage().KV().AllocID()
			if err != nil {
				failure = err
			}
			return id
		}
		var shards []metadata.Resource
		for i, stores := range asked.Seats {
			shard := meta.Shard{ID: newID(), Start: asked.Keys[i], End: asked.Keys[i+1], State: metapb.ResourceState_Creating}
			shard.Epoch.ConfVer = uint64(len(stores))
			for _, store := range stores {
				shard.Replicas = append(shard.Replicas, metapb.Replica{ID: newID(), ContainerID: store, InitialMember: true})
			}
			shards = append(shards, raftstore.NewResourceAdapterWithShard(shard))
		}
		if failure == nil {
			node.GetBasicCluster().AddWaittingCreateResources(shards...)
		}
		return nil, failure
	})
	handle("/remove", func(asked arguments) (interface{}, error) {
		return nil, node.GetClient().AsyncRemoveResources(asked.ID)
	})
}

// cutOff holds the ids of the stores to which this one sends no raft message.
var cutOff atomic.Value

func isCut(message meta.RaftMessage) bool {
	ids, _ := cutOff.Load().([]uint64)
	for _, id := range ids {
		if id == message.To.ContainerID {
			return true
		}
	}
	return false
}

func serveStore(store raftstore.Store, data *data, journal *journal) {
	handle("/id", func(arguments) (interface{}, error) { return store.Meta().ID, nil })
	handle("/cut", func(asked arguments) (interface{}, error) {
		cutOff.Store(asked.IDs)
		return nil, nil
	})
	handle("/replicas", func(arguments) (interface{}, error) {
		type held struct {
			description
			Leads bool `json:"leads"`
			Keys  int  `json:"keys"`
			Size  int  `json:"size"`
		}
		all := []held{}
		for _, each := range journal.all() {
			count, size := data.held(each.shard)
			all = append(all, held{describe(each.shard), each.leads, count, size * scale})
		}
		return all, nil
	})
	// Where its client would send each key: the shard, and the store that it takes for the leader's.
	handle("/routes", func(asked arguments) (interface{}, error) {
		routes := [][2]uint64{}
		for _, each := range asked.Keys {
			shard, _ := store.GetRouter().SelectShard(asked.Group, each)
			routes = append(routes, [2]uint64{shard.ID, store.GetRouter().LeaderReplicaStore(shard.ID).ID})
		}
		return routes, nil
	})
	handle("/pool", func(asked arguments) (interface{}, error) {
		_, err := store.CreateResourcePool(metapb.ResourcePool{Group: asked.Group, Capacity: uint64(asked.Size)})
		return nil, err
	})
	handle("/allocate", func(asked arguments) (interface{}, error) {
		allocated, err := store.GetResourcePool().Alloc(asked.Group, []byte(asked.Name))
		return allocated.ShardID, err
	})
}
