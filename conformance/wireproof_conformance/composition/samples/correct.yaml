# A correct Composition. Its Subnet waits for the Network's id, and keeps the id that it has.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: correct}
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
        {% set id = observed.network.status.atProvider.id or observed.subnet.spec.forProvider.networkId %}
        resources:
          network:
            apiVersion: cloud.example.org/v1
            kind: Network
            spec: {forProvider: {region: "{{ xr.spec.region }}"}}
        {% if id %}
          subnet:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north, networkId: "{{ id }}"}}
        xr: {status: {networkId: "{{ id }}"}}
        {% endif %}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: correct}
spec:
  region: north
  crossplane: {compositionRef: {name: correct}}
