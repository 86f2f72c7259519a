# XCO-DEL-002: A Database is reached through another's credentials, and nothing orders their deletion.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: no-usage-of-the-server}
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
          server:
            apiVersion: cloud.example.org/v1
            kind: Database
            spec:
              forProvider: {region: north}
              writeConnectionSecretToRef: {name: "{{ xr.metadata.uid }}", namespace: default}
          config:
            apiVersion: cloud.example.org/v1
            kind: ProviderConfig
            metadata: {name: "{{ xr.metadata.name }}"}
            spec: {credentials: {secretRef: {name: "{{ xr.metadata.uid }}", namespace: default}}}
          orders:
            apiVersion: cloud.example.org/v1
            kind: Database
            spec:
              forProvider: {region: north}
              providerConfigRef: {name: "{{ xr.metadata.name }}"}
        ready: {config: true}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: no-usage-of-the-server}
spec:
  region: north
  crossplane: {compositionRef: {name: no-usage-of-the-server}}
