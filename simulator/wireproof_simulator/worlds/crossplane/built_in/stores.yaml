apiVersion: platform.example.org/v1
kind: StoreCluster
metadata: {name: stores}
spec: {stores: 0}
