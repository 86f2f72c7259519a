apiVersion: cloud.example.org/v1
kind: Network
metadata:
  name: renamed-key-net
  annotations: {crossplane.io/composition-resource-name: net}
spec: {forProvider: {region: north}}
