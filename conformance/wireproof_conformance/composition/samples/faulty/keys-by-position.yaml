# XCO-UPD-003: The Subnets have their place in spec.zones as their key.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: keys-by-position}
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
        {% for zone in xr.spec.zones %}
          subnet-{{ loop.index }}:
            apiVersion: cloud.example.org/v1
            kind: Subnet
            spec: {forProvider: {region: north, zone: "{{ zone }}"}}
        {% endfor %}
  - step: ready
    functionRef: {name: function-reference}
---
apiVersion: demo.example.org/v1
kind: Shop
metadata: {name: keys-by-position}
spec:
  region: north
  zones: [a, b]
  crossplane: {compositionRef: {name: keys-by-position}}
