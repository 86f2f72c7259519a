# XCO-CON-002: The XRD lists a password, which the pipeline never returns.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: promised-key-missing}
spec:
  compositeTypeRef: {apiVersion: demo.example.org/v1, kind: Depot}
  writeConnectionSecretsToNamespace: default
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
        connectionDetails: {host: depot.example.org}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Depot
metadata: {name: promised-key-missing}
spec:
  region: north
  compositionRef: {name: promised-key-missing}
