apiVersion: example.org/v1
kind: Store
metadata: {name: photos}
spec: {region: eu}
