apiVersion: storage.example.org/v1
kind: Bucket
metadata:
  name: photos-5d41402abc4b
  annotations: {crossplane.io/composition-resource-name: bucket}
status:
  conditions: [{type: Ready, status: "True", reason: Available}]
