# XCO-OWN-001: Both Subnets get the XR's name.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: one-name-twice}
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
          first:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            metadata: {name: "{{ xr.metadata.name }}"}
            spec: {forProvider: {region: north, zone: a}}
          second:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            metadata: {name: "{{ xr.metadata.name }}"}
            spec: {forProvider: {region: north, zone: b}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: one-name-twice}
spec:
  region: north
  crossplane: {compositionRef: {name: one-name-twice}}
