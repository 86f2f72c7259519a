# XCO-OWN-002: Every XR's Network has the same name.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: fixed-name}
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
            metadata: {name: shop-network}
            spec: {forProvider: {region: north}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: fixed-name}
spec:
  region: north
  crossplane: {compositionRef: {name: fixed-name}}
