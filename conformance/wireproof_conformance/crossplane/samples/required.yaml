apiVersion: v1
kind: ConfigMap
metadata: {name: shop-settings, namespace: retail}
data: {tier: standard}
