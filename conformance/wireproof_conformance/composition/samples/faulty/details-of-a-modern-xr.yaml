# XCO-CON-001: It returns connection details for an XR that has no Secret of its own.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: details-of-a-modern-xr}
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
        connectionDetails: {host: shop.example.org}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: details-of-a-modern-xr}
spec:
  region: north
  crossplane: {compositionRef: {name: details-of-a-modern-xr}}
