# XCO-DEL-001: The Network and the Subnet are each declared to be in use by the other.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: usages-in-a-circle}
spec:
  compositeTypeRef: {apiVersion: demo.example.org/v1, kind: Shop}
  mode: Pipeline
  pipeline:
  - step: compose
    functionRef: {name: function-reference}
    input:
      apiVersion: reference.example.org/v1
      kind: Template
      template: |
        resources:
          network:
            apiVersion: cloud.example.org/v1
            kind: Network
            spec: {forProvider: {region: north}}
          subnet:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north}}
          network-in-use:
            apiVersion: protection.crossplane.io/v1beta1
            kind: ClusterUsage
            spec:
              replayDeletion: true
              of: {apiVersion: cloud.example.org/v1, kind: Network, resourceSelector: {matchControllerRef: true}}
              by: {apiVersion: cloud.example.org/v1, kind: Subnet, resourceSelector: {matchControllerRef: true}}
          subnet-in-use:
            apiVersion: protection.crossplane.io/v1beta1
            kind: ClusterUsage
            spec:
              replayDeletion: true
              of: {apiVersion: cloud.example.org/v1, kind: Subnet, resourceSelector: {matchControllerRef: true}}
              by: {apiVersion: cloud.example.org/v1, kind: Network, resourceSelector: {matchControllerRef: true}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: usages-in-a-circle}
spec:
  region: north
  crossplane: {compositionRef: {name: usages-in-a-circle}}
