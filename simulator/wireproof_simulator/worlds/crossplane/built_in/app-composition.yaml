apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app}
spec:
  compositeTypeRef: {apiVersion: platform.example.org/v1, kind: App}
  pipeline:
    - step: resources
      functionRef: {name: function-wireproof}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: database
            base: {apiVersion: sql.example.org/v1, kind: Database}
            patches:
              - fromFieldPath: spec.size
                toFieldPath: spec.class
                transforms:
                  - {type: map, map: {small: shared-1, large: dedicated-8}}
          - name: bucket
            countFromFieldPath: spec.buckets
            base: {apiVersion: storage.example.org/v1, kind: Bucket}
    - step: readiness
      functionRef: {name: function-wireproof}
