# XCO-UPD-002: It prints spec.owner, which the XRD lets a user leave out.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: optional-field-taken-for-granted}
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
            spec: {forProvider: {region: north, owner: "{{ xr.spec.owner }}"}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: optional-field-taken-for-granted}
spec:
  region: north
  owner: sales
  crossplane: {compositionRef: {name: optional-field-taken-for-granted}}
