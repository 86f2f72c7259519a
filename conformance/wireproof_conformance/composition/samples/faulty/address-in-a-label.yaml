# XCO-API-004: A label holds a mail address.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: address-in-a-label}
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
            metadata: {labels: {owner: "sales@example.org"}}
            spec: {forProvider: {region: north}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: address-in-a-label}
spec:
  region: north
  crossplane: {compositionRef: {name: address-in-a-label}}
