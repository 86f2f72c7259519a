# XCO-API-001: It writes status.adress, where the XRD has status.address.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: misspelt-status}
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
        xr: {status: {adress: shop.example.org}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: misspelt-status}
spec:
  region: north
  crossplane: {compositionRef: {name: misspelt-status}}
