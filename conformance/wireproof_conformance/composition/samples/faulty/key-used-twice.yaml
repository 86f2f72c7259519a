# XCO-LOS-001: Two steps use the key main, so the Network is never composed.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: key-used-twice}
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
          main:
            apiVersion: cloud.example.org/v1
            kind: Network
            spec: {forProvider: {region: north}}
  - step: compose-more
    functionRef: {name: function-reference}
    input:
      apiVersion: reference.example.org/v1
      kind: Template
      template: |
        resources:
          main:
            apiVersion: cloud.example.org/v1
            kind: Database
            spec: {forProvider: {region: north}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: key-used-twice}
spec:
  region: north
  crossplane: {compositionRef: {name: key-used-twice}}
