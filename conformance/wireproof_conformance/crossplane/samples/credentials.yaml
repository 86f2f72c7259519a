apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: retail}
data:
  token: c2FtcGxlLXZhbHVlLXRoYXQtb3BlbnMtbm90aGluZw==
