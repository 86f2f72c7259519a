# XCO-PIP-003: The Subnet waits for the Network's status.atProvider.ID, which is spelt id.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: waits-for-a-misspelt-field}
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
        {% if observed.network.status.atProvider.ID %}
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
metadata: {name: waits-for-a-misspelt-field}
spec:
  region: north
  crossplane: {compositionRef: {name: waits-for-a-misspelt-field}}
