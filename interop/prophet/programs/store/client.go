package main

import (
	"bytes"
	"sync"
	"time"

	"github.com/matrixorigin/matrixcube/server"
	"github.com/matrixorigin/matrixcube/storage/executor/simple"
)

const requestsAtOnce = 64

// serveClient writes and reads through MatrixCube's own client, which lives in a store and routes by Prophet's events.
func serveClient(application *server.Application) {
	handle("/write", func(asked arguments) (interface{}, error) {
		return forEachKey(asked, func(key []byte) string {
			write := simple.NewWriteRequest(key, valueOf(key, asked.Size/scale-len(key)))
			request := server.CustomRequest{Group: asked.Group, Key: key, CustomType: write.CmdType, Cmd: write.Cmd, Write: true}
			if _, err := application.Exec(request, asked.timeout()); err != nil {
				return "failed"
			}
			return "done"
		}), nil
	})
	handle("/compact", func(asked arguments) (interface{}, error) {
		return forEachKey(asked, func(key []byte) string {
			request := compaction()
			request.Key = key
			if _, err := application.Exec(request, asked.timeout()); err != nil {
				return "failed"
			}
			return "done"
		}), nil
	})
	handle("/read", func(asked arguments) (interface{}, error) {
		return forEachKey(asked, func(key []byte) string {
			request := server.CustomRequest{Group: asked.Group, Key: key, CustomType: simple.NewReadRequest(key).CmdType, Read: true}
			switch value, err := application.Exec(request, asked.timeout()); {
			case err != nil:
				return "failed"
			case len(value) == 0 || !bytes.Equal(value, valueOf(key, len(value))):
				return "lost"
			}
			return "done"
		}), nil
	})
}

func valueOf(key []byte, size int) []byte {
	return bytes.Repeat(key, size/len(key)+1)[:size]
}

func (a arguments) timeout() time.Duration {
	return time.Duration(a.Seconds * float64(time.Second))
}

func forEachKey(asked arguments, do func(key []byte) string) []string {
	results, places := make([]string, len(asked.Keys)), make(chan struct{}, requestsAtOnce)
	var pending sync.WaitGroup
	for i, key := range asked.Keys {
		places <- struct{}{}
		pending.Add(1)
		go func(i int, key []byte) {
			defer pending.Done()
			results[i] = do(key)
			<-places
		}(i, key)
	}
	pending.Wait()
	return results
}

func ignore(server.CustomRequest, []byte, error) {}
