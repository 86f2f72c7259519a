# XCO-RDY-001: The id passes through the XR's status, so for one reconcile the XR is Ready with no Subnet.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: id-through-the-status}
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
        {% set id = xr.status.networkId or observed.subnet.spec.forProvider.networkId %}
        resources:
          network:
            apiVersion: cloud.example.org/v1
            kind: Network
            spec: {forProvider: {region: north}}
        {% if id %}
          subnet:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north, networkId: "{{ id }}"}}
        {% endif %}
        {% if observed.network.status.atProvider.id %}
        xr: {status: {networkId: "{{ observed.network.status.atProvider.id }}"}}
        {% endif %}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: id-through-the-status}
spec:
  region: north
  crossplane: {compositionRef: {name: id-through-the-status}}
