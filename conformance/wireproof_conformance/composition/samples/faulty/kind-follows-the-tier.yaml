# XCO-UPD-001: With spec.tier set to large, the key main becomes another kind.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: kind-follows-the-tier}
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
          main:
            apiVersion: cloud.example.org/v1
            kind: "{{ 'Database' if xr.spec.tier == 'large' else 'Network' }}"
            spec: {forProvider: {region: north}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: kind-follows-the-tier}
spec:
  region: north
  crossplane: {compositionRef: {name: kind-follows-the-tier}}
