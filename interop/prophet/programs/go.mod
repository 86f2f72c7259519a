module wireproof/prophet

// As in MatrixCube, whose go.mod then fixes the version of everything else.
go 1.16

require github.com/matrixorigin/matrixcube v0.3.0

// MatrixCube needs its own fork of raft, and replacements are not inherited.
replace go.etcd.io/etcd/raft/v3 => github.com/matrixorigin/etcd/raft/v3 v3.5.1-0.20210824030015-8e8fdd5cd251
