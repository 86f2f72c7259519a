apiVersion: cloud.example.org/v1
kind: Network
metadata:
  annotations: {crossplane.io/composition-resource-name: network}
spec: {forProvider: {region: north}}
---
apiVersion: cloud.example.org/v1
kind: Subnet
spec: {forProvider: {networkId: (any)}}
