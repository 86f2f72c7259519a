# XCO-LOS-005: The Network that exists under the key net is now composed under another.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: renamed-key}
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
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: renamed-key}
spec:
  region: north
  crossplane: {compositionRef: {name: renamed-key}}
