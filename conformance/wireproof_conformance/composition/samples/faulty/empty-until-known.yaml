# XCO-API-007: The Database is applied with an empty id until the Network has one.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: empty-until-known}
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
          database:
            apiVersion: cloud.example.org/v1
            kind: Database
            spec: {forProvider: {region: north, networkId: "{{ observed.network.status.atProvider.id or '' }}"}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: empty-until-known}
spec:
  region: north
  crossplane: {compositionRef: {name: empty-until-known}}
