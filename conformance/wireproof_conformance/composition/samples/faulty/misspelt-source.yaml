# XCO-API-005: It reads spec.regoin, and so sends <no value> to the provider.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: misspelt-source}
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
            spec: {forProvider: {region: "{{ xr.spec.regoin }}"}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: misspelt-source}
spec:
  region: north
  crossplane: {compositionRef: {name: misspelt-source}}
