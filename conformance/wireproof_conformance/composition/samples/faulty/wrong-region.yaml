# XCO-EXP-001: The Network is always in the south, where the XR's region is expected.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: wrong-region}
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
            spec: {forProvider: {region: south}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: wrong-region}
spec:
  region: north
  crossplane: {compositionRef: {name: wrong-region}}
