# XCO-RDY-002: It waits for the Ready condition of a ProviderConfig, which has none.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: waits-for-a-provider-config}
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
          config:
            apiVersion: cloud.example.org/v1
            kind: ProviderConfig
            metadata: {name: "{{ xr.metadata.name }}"}
            spec: {credentials: {source: InjectedIdentity}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: waits-for-a-provider-config}
spec:
  region: north
  crossplane: {compositionRef: {name: waits-for-a-provider-config}}
