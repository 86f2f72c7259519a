apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: stores}
spec:
  compositeTypeRef: {apiVersion: platform.example.org/v1, kind: StoreCluster}
  pipeline:
    - step: stores
      functionRef: {name: function-wireproof}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: store
            countFromFieldPath: spec.stores
            base: {apiVersion: cube.example.org/v1, kind: Store}
