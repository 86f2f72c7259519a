apiVersion: platform.example.org/v1
kind: App
metadata: {name: app}
spec: {size: small, buckets: 1}
