apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toprecs
  labels: {app.kubernetes.io/name: toprecs}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: toprecs}
