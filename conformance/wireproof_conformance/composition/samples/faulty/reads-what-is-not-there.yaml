# XCO-PIP-001: The template needs the Network's id in order to compose the Network.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: reads-what-is-not-there}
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
          subnet:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north, networkId: "{{ observed.network.status.atProvider.id.lower() }}"}}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: reads-what-is-not-there}
spec:
  region: north
  crossplane: {compositionRef: {name: reads-what-is-not-there}}
