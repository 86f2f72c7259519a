# XCO-API-006: A namespaced XR composes a cluster-scoped Network.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: cluster-scoped-in-a-namespace}
spec:
  compositeTypeRef: {apiVersion: demo.example.org/v1, kind: Stall}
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
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Stall
metadata: {name: cluster-scoped-in-a-namespace, namespace: default}
spec:
  region: north
  crossplane: {compositionRef: {name: cluster-scoped-in-a-namespace}}
