# XCO-API-002: The Network has a field that its CRD lacks.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: misspelt-field}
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
            spec: {forProvider: {region: north, onwer: sales}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: misspelt-field}
spec:
  region: north
  crossplane: {compositionRef: {name: misspelt-field}}
