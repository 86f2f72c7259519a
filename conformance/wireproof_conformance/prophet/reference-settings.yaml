# What `--reference` runs with: times short enough for every check to run, and for a broken server to fail soon.
replicas: 3
max_down_time: 4s
disconnect_time: 3s
merge_time: 1s
announce_interval: 1s
resend_interval: 1s
store_limit: 600
