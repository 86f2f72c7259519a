// MatrixCube's Prophet on its own, with an embedded etcd on loopback. SIGUSR1 makes it give up its leadership.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/matrixorigin/matrixcube/components/prophet"
	"github.com/matrixorigin/matrixcube/components/prophet/metadata"
	"github.com/matrixorigin/matrixcube/config"
	"github.com/matrixorigin/matrixcube/vfs"
	"go.uber.org/zap"

	"wireproof/prophet/cube"
)

var (
	address     = flag.String("address", "127.0.0.1:10001", "where to listen")
	dir         = flag.String("dir", "", "the folder that holds the state")
	follow      = flag.Bool("follow", false, "follow the node that runs on the same -dir, and never campaign")
	adapter     = flag.String("adapter", "protobuf", "protobuf or json")
	joint       = flag.Bool("joint-consensus", false, "move replicas through a joint configuration")
	replicas    = flag.Uint64("replicas", 3, "the replica count of the default rule")
	maxDownTime = flag.Duration("max-down-time", 30*time.Minute, "the silence after which a replica is down")
	mergeAfter  = flag.Duration("merge-after", time.Hour, "the time after an election or a split without merges")
	level       = zap.LevelFlag("log", zap.ErrorLevel, "the lowest level that is logged")
)

func main() {
	flag.Parse()
	if *dir == "" || (*adapter != "protobuf" && *adapter != "json") {
		flag.Usage()
		os.Exit(2)
	}
	stepDown := make(chan os.Signal, 1)
	signal.Notify(stepDown, syscall.SIGUSR1)

	cfg := configuration()
	connectPool := func(prophet.Client) {}
	if *adapter == "json" {
		cfg.Prophet.Adapter = metadata.NewTestAdapter()
	} else {
		cfg.Prophet.Adapter = cube.ProtobufAdapter()
		pool := cube.RegisterPool(cfg, cfg.Logger)
		connectPool = func(client prophet.Client) { cube.ConnectPool(pool, client) }
	}
	node := prophet.NewProphet(cfg)
	node.Start()
	connectPool(node.GetClient())
	fmt.Println("listening on", *address)

	for range stepDown {
		must(node.GetMember().GetLeadership().GetLease().Close(context.Background()))
	}
}

func configuration() *config.Config {
	logging := zap.NewProductionConfig()
	logging.Level.SetLevel(*level)
	logging.DisableStacktrace = true
	logger, err := logging.Build()
	must(err)

	cfg := &config.Config{Logger: logger, FS: vfs.Default}
	own := &cfg.Prophet
	own.RPCAddr = *address
	own.DataDir = filepath.Join(*dir, "etcd")
	own.Handler = metadata.NewTestRoleHandler(nil, nil)
	clientURL, peerURL := etcdURLs()
	if *follow {
		own.Name = "follower"
		own.ExternalEtcd = []string{clientURL}
	} else {
		own.Name = "leader"
		own.StorageNode = true
		own.EmbedEtcd.ClientUrls, own.EmbedEtcd.PeerUrls = clientURL, peerURL
		// A lone etcd sits out one election timeout before it serves.
		own.EmbedEtcd.TickInterval.Duration = 50 * time.Millisecond
		own.EmbedEtcd.ElectionInterval.Duration = 500 * time.Millisecond
	}
	must(own.Adjust(nil, false))

	// Adjust overwrites some of these.
	own.Replication.MaxReplicas = *replicas
	own.Schedule.EnableJointConsensus = *joint
	own.Schedule.MaxContainerDownTime.Duration = *maxDownTime
	own.Schedule.SplitMergeInterval.Duration = *mergeAfter
	return cfg
}

// etcdURLs picks free ports once for each folder, since etcd remembers its addresses.
func etcdURLs() (client, peer string) {
	file := filepath.Join(*dir, "etcd-urls")
	saved, err := os.ReadFile(file)
	if os.IsNotExist(err) {
		// On a loopback address of its own, no other server takes them while etcd is not listening.
		own := fmt.Sprintf("127.1.%d.%d:0", os.Getpid()>>8&255, os.Getpid()&255)
		for i := 0; i < 2; i++ {
			listener, err := net.Listen("tcp4", own)
			must(err)
			defer listener.Close()
			saved = append(saved, fmt.Sprintf("http://%s\n", listener.Addr())...)
		}
		must(os.MkdirAll(*dir, 0o700))
		err = os.WriteFile(file, saved, 0o600)
	}
	must(err)
	urls := strings.Fields(string(saved))
	return urls[0], urls[1]
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
