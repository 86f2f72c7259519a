# XCO-API-008: It sets a field of the XR's spec.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: writes-to-the-spec}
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
        xr: {spec: {owner: sales}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: writes-to-the-spec}
spec:
  region: north
  crossplane: {compositionRef: {name: writes-to-the-spec}}
