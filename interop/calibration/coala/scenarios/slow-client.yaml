description: Every round waits for the one of three clients that is three times as slow.
duration: 5m
machines: {count: 3}
coala: {clients: 3, rounds: 6, local_work: 3s, stragglers: {share: 34%, slowdown: 3x}, data: {size_skew: 0}}
