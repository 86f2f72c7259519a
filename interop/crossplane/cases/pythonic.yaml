apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: store}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: Store}
  mode: Pipeline
  pipeline:
    - step: bucket
      functionRef: {name: function-pythonic}
      input:
        apiVersion: pythonic.fn.crossplane.io/v1alpha1
        kind: Composite
        composite: |
          class Store(BaseComposite):
            def compose(self):
              settings = self.requireds.settings('v1', 'ConfigMap', 'default', 'storage')
              bucket = self.resources.bucket('storage.example.org/v1', 'Bucket')
              bucket.spec.region = self.spec.region
              for found in settings:
                bucket.spec.tier = found.data.tier
