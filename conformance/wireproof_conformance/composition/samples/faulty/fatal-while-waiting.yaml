# XCO-PIP-002: The step is FATAL while the Network exists without an id.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: fatal-while-waiting}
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
        {% if observed.network and not observed.network.status.atProvider.id %}
        fatal: the network has no id
        {% endif %}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: fatal-while-waiting}
spec:
  region: north
  crossplane: {compositionRef: {name: fatal-while-waiting}}
