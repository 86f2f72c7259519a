package main

import (
	"path/filepath"
	"sync"
	"time"

	cockroach "github.com/cockroachdb/pebble"
	"github.com/matrixorigin/matrixcube/config"
	"github.com/matrixorigin/matrixcube/logdb"
	"github.com/matrixorigin/matrixcube/pb/meta"
	"github.com/matrixorigin/matrixcube/server"
	"github.com/matrixorigin/matrixcube/storage"
	"github.com/matrixorigin/matrixcube/storage/executor/simple"
	"github.com/matrixorigin/matrixcube/storage/kv"
	"github.com/matrixorigin/matrixcube/storage/kv/pebble"
	"github.com/matrixorigin/matrixcube/vfs"
)

// A stored byte counts as this many, so that hundreds of full-size shards fit on a small machine.
const scale = 1024

// A write that stores nothing, and makes each replica measure its shard.
const measureCommand = 100

// data is MatrixCube's own key-value storage on Pebble, with sizes scaled.
type data struct {
	storage.DataStorage
	keys    storage.KVStorage
	logs    logdb.LogDB
	journal *journal
	listing sync.Mutex
}

func openData(cfg *config.Config, journal *journal) *data {
	keys, err := pebble.NewStorage(filepath.Join(cfg.DataPath, "data"), cfg.Logger, &cockroach.Options{FS: vfs.NewPebbleFS(cfg.FS)})
	must(err)
	opened := &data{keys: keys, journal: journal}
	executor := simple.NewSimpleKVExecutor(keys)
	if !*stockSizes {
		executor = measuring{executor, opened}
	}
	// By default one write in 100 is synced. A store that is killed after it has dropped a replica's log, and before
	// that replica's tombstone is synced, then panics at every start.
	everyWrite := kv.WithSampleSync(1)
	opened.DataStorage = kv.NewKVDataStorage(kv.NewBaseStorage(keys, cfg.FS), executor, kv.WithLogger(cfg.Logger), everyWrite)
	return opened
}

func (d *data) SplitCheck(shard meta.Shard, capacity uint64) (uint64, uint64, [][]byte, []byte, error) {
	size, count, cuts, context, err := d.DataStorage.SplitCheck(shard, capacity/scale)
	return size * scale, count, cuts, context, err
}

// GetInitialStates follows each snapshot, and panics if a shard is removed while it reads.
func (d *data) GetInitialStates() ([]meta.ShardMetadata, error) {
	d.listing.Lock()
	defer d.listing.Unlock()
	return d.DataStorage.GetInitialStates()
}

func (d *data) RemoveShard(shard meta.Shard, removeData bool) error {
	d.listing.Lock()
	defer d.listing.Unlock()
	return d.DataStorage.RemoveShard(shard, removeData)
}

func (d *data) ApplySnapshot(shard uint64, path string) error {
	d.journal.write("snapshot", meta.Shard{ID: shard})
	return d.DataStorage.ApplySnapshot(shard, path)
}

// held is what this store has in the shard's range.
func (d *data) held(shard meta.Shard) (count, size int) {
	start, end := kv.EncodeShardStart(shard.Start, nil), kv.EncodeShardEnd(shard.End, nil)
	must(d.keys.Scan(start, end, func(key, value []byte) (bool, error) {
		count, size = count+1, size+len(key)-1+len(value)
		return true, nil
	}, false))
	return count, size
}

// measuring gives a shard's whole size where MatrixCube asks for the change in it. v0.3.0 takes the change that the
// last write made for the size, so that otherwise no shard would split, and Prophet would take all of them for empty.
type measuring struct {
	storage.Executor
	data *data
}

func (m measuring) UpdateWriteBatch(context storage.WriteContext) error {
	_, size := m.data.held(context.Shard())
	written := map[string]bool{}
	for _, request := range context.Batch().Requests {
		if request.CmdType == measureCommand {
			context.AppendResponse(simple.OK)
			continue
		}
		if err := m.Executor.UpdateWriteBatch(single{context, request}); err != nil {
			return err
		}
		// A write that is tried again adds nothing.
		old, err := m.data.keys.Get(request.Key)
		if err != nil {
			return err
		}
		if len(old) == 0 && !written[string(request.Key)] {
			size += len(request.Key) - 1 + len(request.Cmd)
		}
		written[string(request.Key)] = true
	}
	context.SetDiffBytes(int64(size * scale))
	m.data.journal.measured(context.Shard().ID)
	return nil
}

// single is one request of a batch.
type single struct {
	storage.WriteContext
	request storage.Request
}

func (s single) Batch() storage.Batch {
	return storage.Batch{Index: s.WriteContext.Batch().Index, Requests: []storage.Request{s.request}}
}

// keepMeasured writes to each shard whose replica has applied no write since its start, and so has no size.
func keepMeasured(application *server.Application, journal *journal) {
	const pause = 2 * time.Second
	for range time.Tick(pause) {
		for _, shard := range journal.unmeasured() {
			key := append(append([]byte{}, shard.Start...), 0)
			request := server.CustomRequest{Group: shard.Group, Key: key, CustomType: measureCommand, Write: true}
			application.AsyncExec(request, ignore, pause)
		}
	}
}

// cachedFS neither syncs nor reserves space. What is in the page cache outlives a process that is killed.
type cachedFS struct{ vfs.FS }

type cachedFile struct{ vfs.File }

func (fs cachedFS) Create(name string) (vfs.File, error)  { return cached(fs.FS.Create(name)) }
func (fs cachedFS) OpenDir(name string) (vfs.File, error) { return cached(fs.FS.OpenDir(name)) }
func (fs cachedFS) ReuseForWrite(old, name string) (vfs.File, error) {
	return cached(fs.FS.ReuseForWrite(old, name))
}
func (cachedFile) Sync() error { return nil }

func cached(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return cachedFile{file}, nil
}
