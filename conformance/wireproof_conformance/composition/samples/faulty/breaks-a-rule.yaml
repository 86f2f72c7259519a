# XCO-API-003: The Database is highly available with one replica, which a CEL rule forbids.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: breaks-a-rule}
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
          database:
            apiVersion: cloud.example.org/v1
            kind: Database
            spec: {forProvider: {region: north, highlyAvailable: true}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: breaks-a-rule}
spec:
  region: north
  crossplane: {compositionRef: {name: breaks-a-rule}}
