apiVersion: ops.crossplane.io/v1alpha1
kind: Operation
metadata:
  name: record-tier
spec:
  mode: Pipeline
  pipeline:
    - step: record
      functionRef: {name: function-wireproof}
      requirements:
        requiredResources:
          - {requirementName: settings, apiVersion: v1, kind: ConfigMap, namespace: retail, name: shop-settings}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        environment:
          sources: [{name: settings}]
        resources:
          - name: audit
            base: {apiVersion: v1, kind: ConfigMap, metadata: {name: audit, namespace: retail}}
            patches:
              - {type: FromEnvironmentFieldPath, fromFieldPath: settings.data.tier, toFieldPath: data.tier}
