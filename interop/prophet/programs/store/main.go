// A MatrixCube node: a key-value store on v0.3.0's raftstore, a Prophet that may lead, or both. It is driven over
// HTTP, and writes what happens to its replicas to standard output.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/matrixorigin/matrixcube/aware"
	"github.com/matrixorigin/matrixcube/components/prophet"
	pconfig "github.com/matrixorigin/matrixcube/components/prophet/config"
	"github.com/matrixorigin/matrixcube/components/prophet/limit"
	"github.com/matrixorigin/matrixcube/components/prophet/metadata"
	"github.com/matrixorigin/matrixcube/components/prophet/util/typeutil"
	"github.com/matrixorigin/matrixcube/config"
	"github.com/matrixorigin/matrixcube/raftstore"
	"github.com/matrixorigin/matrixcube/server"
	"github.com/matrixorigin/matrixcube/storage"
	"github.com/matrixorigin/matrixcube/vfs"
	"go.uber.org/zap"

	"wireproof/prophet/cube"
)

var (
	name      = flag.String("name", "", "the node's name")
	dir       = flag.String("dir", "", "the folder that holds its state")
	host      = flag.String("host", "127.0.0.1", "where it listens")
	port      = flag.Int("port", 0, "the first of its ports: HTTP, raft, clients, Prophet, etcd's clients, etcd's peers")
	etcd      = flag.String("etcd", "", "the URLs of an etcd in which to find Prophet's leader")
	members   = flag.String("members", "", "NAME=URL of each node that may lead Prophet, if this is one")
	noStore   = flag.Bool("no-store", false, "be Prophet alone")
	zone      = flag.String("zone", "", "the store's label")
	advertise = flag.String("advertise", "", "where others reach its Prophet, if not directly")

	speed       = flag.Int("speed", 1, "divides the store's default times, from the raft tick to the state check")
	stateCheck  = flag.Duration("state-check", time.Minute, "the time between two CheckResourceState, before -speed")
	maxDownTime = flag.Duration("max-down-time", 30*time.Minute, "the silence after which a replica is down")
	capacity    = flag.Uint64("shard-capacity", 96<<20, "the size above which a shard splits")
	stockSizes  = flag.Bool("stock-sizes", false, "leave a shard's size to MatrixCube's own executor")
	stockLogs   = flag.Bool("stock-logs", false, "let a new replica start from the log, as MatrixCube does")
	replicas    = flag.Uint64("replicas", 3, "the replica count of the default rule")
	byZone      = flag.Bool("by-zone", false, "spread replicas over zones")
	storeLimit  = flag.Float64("store-limit", 15, "additions, and removals, a minute for each store")
	noMoves     = flag.Bool("no-balancing-moves", false, "move no replica for the sake of balance")
	level       = zap.LevelFlag("log", zap.ErrorLevel, "the lowest level that is logged")
)

func main() {
	flag.Parse()
	// Many nodes share a machine.
	runtime.GOMAXPROCS(1)
	cfg := configuration()
	if *noStore {
		serveProphet(startProphet(cfg))
	} else {
		startStore(cfg)
	}
	log.Fatal(http.ListenAndServe(address(0), nil))
}

func startProphet(cfg *config.Config) prophet.Prophet {
	cfg.Prophet.DataDir = *dir
	cfg.Prophet.Adapter = cube.ProtobufAdapter()
	cfg.Prophet.Handler = metadata.NewTestRoleHandler(nil, nil)
	must(cfg.Prophet.Adjust(nil, false))
	node := prophet.NewProphet(cfg)
	node.Start()
	return node
}

func startStore(cfg *config.Config) {
	journal := newJournal()
	data := openData(cfg, journal)
	cfg.Storage.DataStorageFactory = func(uint64) storage.DataStorage { return data }
	cfg.Storage.ForeachDataStorageFunc = func(visit func(storage.DataStorage)) { visit(data) }
	cfg.Customize.CustomShardStateAwareFactory = func() aware.ShardStateAware { return journal }
	cfg.Customize.CustomTransportFilter = isCut

	store := raftstore.NewStore(cfg)
	data.logs = store.(raftstore.LogDBGetter).GetLogDB()
	application := server.NewApplication(server.Cfg{Store: store})
	must(application.Start())
	if !*stockSizes {
		go keepMeasured(application, journal)
	}
	serveProphet(store.Prophet())
	serveStore(store, data, journal)
	serveClient(application)
}

func configuration() *config.Config {
	logging := zap.NewProductionConfig()
	logging.Level.SetLevel(*level)
	logging.DisableStacktrace = true
	logger, err := logging.Build()
	must(err)

	cfg := &config.Config{Logger: logger, FS: cachedFS{vfs.Default}, DataPath: *dir, RaftAddr: address(1), ClientAddr: address(2)}
	cfg.Labels = [][]string{{"zone", *zone}}
	// A store counts all of the machine's disk as used by itself.
	cfg.Capacity = 1 << 50
	faster := func(usual time.Duration) typeutil.Duration {
		return typeutil.NewDuration(usual / time.Duration(*speed))
	}
	cfg.Raft.TickInterval = faster(time.Second)
	cfg.Replication.ShardHeartbeatDuration = faster(2 * time.Second)
	cfg.Replication.StoreHeartbeatDuration = faster(10 * time.Second)
	cfg.Replication.ShardSplitCheckDuration = faster(30 * time.Second)
	cfg.Replication.ShardStateCheckDuration = faster(*stateCheck)
	// Handing each event to one of the default 64 costs more than the event.
	cfg.Worker.RaftEventWorkers = 2
	cfg.Replication.MaxPeerDownTime.Duration = *maxDownTime
	cfg.Replication.ShardCapacityBytes = typeutil.ByteSize(*capacity)

	own := &cfg.Prophet
	own.Name, own.RPCAddr, own.AdvertiseRPCAddr = *name, address(3), *advertise
	if own.StorageNode = *members != ""; own.StorageNode {
		own.EmbedEtcd.ClientUrls, own.EmbedEtcd.PeerUrls = "http://"+address(4), "http://"+address(5)
		own.EmbedEtcd.InitialCluster = *members
		if !strings.Contains(*members, ",") {
			// It has no rival, and a busy machine is not to depose it.
			own.LeaderLease = 10
			// A lone etcd sits out one election timeout before it serves.
			own.EmbedEtcd.TickInterval.Duration = 50 * time.Millisecond
			own.EmbedEtcd.ElectionInterval.Duration = 500 * time.Millisecond
		}
	} else {
		own.ExternalEtcd = strings.Split(*etcd, ",")
	}
	own.Replication.MaxReplicas = *replicas
	if *byZone {
		own.Replication.LocationLabels = []string{"zone"}
	}
	own.Schedule.MaxContainerDownTime.Duration = *maxDownTime
	if *noMoves {
		own.Schedule.Schedulers = pconfig.SchedulerConfigs{{Type: "balance-resource", Disable: true}, {Type: "balance-leader"}}
	}
	pconfig.DefaultContainerLimit.SetDefaultContainerLimit(limit.AddPeer, *storeLimit)
	pconfig.DefaultContainerLimit.SetDefaultContainerLimit(limit.RemovePeer, *storeLimit)
	return cfg
}

func address(offset int) string {
	return fmt.Sprintf("%s:%d", *host, *port+offset)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
