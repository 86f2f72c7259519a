replicas: 3
max_down_time: 8s
merge_time: 2s
