# XCO-RDY-004: The Network is marked ready whatever its state.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: always-ready}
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
        ready: {network: true}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: always-ready}
spec:
  region: north
  crossplane: {compositionRef: {name: always-ready}}
