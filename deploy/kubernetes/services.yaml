# Any replica that is ready can answer for any user.
apiVersion: v1
kind: Service
metadata:
  name: toprecs
  labels: {app.kubernetes.io/name: toprecs}
spec:
  selector: {app.kubernetes.io/name: toprecs}
  ports:
    - {name: api, port: 8108, targetPort: api}
---
# Names each replica, including one that is still loading, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: toprecs-replicas
  labels: {app.kubernetes.io/name: toprecs}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: toprecs}
  ports:
    - {name: metrics, port: 9108, targetPort: metrics}
