# XCO-OWN-003: The Network is named after the region, which two XRs may share.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: named-after-the-region}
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
            metadata: {name: "network-{{ xr.spec.region }}"}
            spec: {forProvider: {region: north}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: named-after-the-region}
spec:
  region: north
  crossplane: {compositionRef: {name: named-after-the-region}}
