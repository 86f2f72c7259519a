# XCO-LOS-003: The Subnet is composed only while the Network's status has an id.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: only-while-the-id-is-there}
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
        {% if observed.network.status.atProvider.id %}
          subnet:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north, networkId: "{{ observed.network.status.atProvider.id }}"}}
        {% endif %}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: only-while-the-id-is-there}
spec:
  region: north
  crossplane: {compositionRef: {name: only-while-the-id-is-there}}
