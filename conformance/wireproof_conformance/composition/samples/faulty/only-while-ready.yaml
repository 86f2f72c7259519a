# XCO-LOS-002: The Subnet is composed only while the Network is ready.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: only-while-ready}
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
        {% if observed.network.status.conditions | selectattr('type', 'eq', 'Ready') | selectattr('status', 'eq', 'True') | list %}
          subnet:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north}}
        {% endif %}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: only-while-ready}
spec:
  region: north
  crossplane: {compositionRef: {name: only-while-ready}}
