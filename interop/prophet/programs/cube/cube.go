// Package cube reaches the parts of MatrixCube that only its stores can name. Linking to them, at a pinned
// version, means that the metadata adapter and the shard pool under test are the real ones.
package cube

import (
	"unsafe"

	"github.com/matrixorigin/matrixcube/components/prophet"
	"github.com/matrixorigin/matrixcube/components/prophet/metadata"
	"github.com/matrixorigin/matrixcube/config"
	_ "github.com/matrixorigin/matrixcube/raftstore"
	"go.uber.org/zap"
)

// ProtobufAdapter is the adapter of every real deployment.
//
//go:linkname ProtobufAdapter github.com/matrixorigin/matrixcube/raftstore.newProphetAdapter
func ProtobufAdapter() metadata.Adapter

// RegisterPool adds the shard pool's job processor to the configuration.
//
//go:linkname RegisterPool github.com/matrixorigin/matrixcube/raftstore.newDynamicShardsPool
func RegisterPool(cfg *config.Config, logger *zap.Logger) unsafe.Pointer

// ConnectPool gives the pool the client through which it creates shards.
//
//go:linkname ConnectPool github.com/matrixorigin/matrixcube/raftstore.(*dynamicShardsPool).setProphetClient
func ConnectPool(pool unsafe.Pointer, client prophet.Client)
