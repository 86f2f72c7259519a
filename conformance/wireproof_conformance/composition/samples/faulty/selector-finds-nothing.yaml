# XCO-RDY-005: The Subnet selects its Network by a label that the Network lacks.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: selector-finds-nothing}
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
          subnet:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north, networkIdSelector: {matchControllerRef: true, matchLabels: {role: main}}}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: selector-finds-nothing}
spec:
  region: north
  crossplane: {compositionRef: {name: selector-finds-nothing}}
