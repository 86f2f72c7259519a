# XCO-RDY-003: An annotation holds the Network's resourceVersion, which each write changes.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: copies-its-own-version}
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
            metadata: {annotations: {seen: "v{{ observed.network.metadata.resourceVersion or 0 }}"}}
            spec: {forProvider: {region: north}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: copies-its-own-version}
spec:
  region: north
  crossplane: {compositionRef: {name: copies-its-own-version}}
