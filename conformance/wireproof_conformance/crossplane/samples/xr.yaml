apiVersion: platform.example.org/v1
kind: App
metadata:
  name: shop
  namespace: retail
spec:
  size: small
  region: eu
  storageGB: 20
  settings: shop-settings
