apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: app
spec:
  compositeTypeRef: {apiVersion: platform.example.org/v1, kind: App}
  mode: Pipeline
  pipeline:
    - step: resources
      functionRef: {name: function-wireproof}
      credentials:
        - {name: registry, source: Secret, secretRef: {namespace: retail, name: registry}}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        environment:
          sources:
            - name: settings
              apiVersion: v1
              kind: ConfigMap
              namespace: retail
              matchNameFromFieldPath: spec.settings
        resources:
          - name: database
            checkSchema: true
            base: {apiVersion: sql.example.org/v1, kind: Database, spec: {engine: postgres}}
            patches:
              - fromFieldPath: spec.size
                toFieldPath: spec.class
                transforms:
                  - {type: map, map: {small: shared-1, large: dedicated-8}}
              - fromFieldPath: spec.storageGB
                toFieldPath: spec.storageMB
                transforms:
                  - {type: math, math: {type: Multiply, multiply: 1024}}
              - {type: ToCompositeFieldPath, fromFieldPath: status.endpoint, toFieldPath: status.database}
            connectionDetails:
              - {name: host, type: FromFieldPath, fromFieldPath: status.endpoint}
              - {name: registry-token, type: FromCredential, fromCredential: {name: registry, key: token}}
          - name: bucket
            base: {apiVersion: storage.example.org/v1, kind: Bucket}
            patches:
              - {type: FromEnvironmentFieldPath, fromFieldPath: settings.data.tier, toFieldPath: spec.tier}
    - step: labels
      functionRef: {name: function-wireproof}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: bucket
            patches:
              - type: CombineFromComposite
                combine:
                  variables: [{fromFieldPath: metadata.name}, {fromFieldPath: spec.region}]
                  strategy: string
                  string: {fmt: "%s-%s"}
                toFieldPath: metadata.labels[example.org/owner]
    - step: readiness
      functionRef: {name: function-wireproof}
