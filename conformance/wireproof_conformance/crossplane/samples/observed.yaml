apiVersion: sql.example.org/v1
kind: Database
metadata:
  name: shop-4c1f0a9be2d7
  namespace: retail
  annotations: {crossplane.io/composition-resource-name: database}
status:
  endpoint: db.retail.example.org
  conditions: [{type: Ready, status: "True", reason: Available}]
---
apiVersion: storage.example.org/v1
kind: Bucket
metadata:
  name: shop-90d3e57a61cb
  namespace: retail
  annotations: {crossplane.io/composition-resource-name: bucket}
status:
  conditions: [{type: Ready, status: "True", reason: Available}]
