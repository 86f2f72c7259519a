apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: store}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: Store}
  mode: Pipeline
  pipeline:
    - step: bucket
      functionRef: {name: function-bucket}
      input: {apiVersion: bucket.example.org/v1, kind: Input, settings: storage}
