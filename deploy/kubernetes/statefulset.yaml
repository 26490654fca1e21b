apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: toprecs
  labels: {app.kubernetes.io/name: toprecs}
spec:
  replicas: 3
  serviceName: toprecs-replicas
  podManagementPolicy: Parallel
  # A replica joins the group once it is ready. This lets it take its share before the next stops.
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: toprecs}
  template:
    metadata:
      labels: {app.kubernetes.io/name: toprecs}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9108"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # their TOPRECS_* variables could be taken for settings
      terminationGracePeriodSeconds: 120  # to drain, and to write a last checkpoint
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # or each start would widen the checkpoints' mode
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: toprecs}
      containers:
        - name: toprecs
          image: toprecs-stream:0.1.0  # build it, push it to your registry, and name it here
          args: [toprecs, run, --config, /etc/toprecs/config/config.yaml]
          ports:
            - {name: api, containerPort: 8108}
            - {name: metrics, containerPort: 9108}
          # Every replica holds the whole model. It stops reading at 75% of the memory limit.
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # /healthz itself allows for a long load, so this only waits for the port to open.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: state, mountPath: /var/lib/toprecs}
            - {name: config, mountPath: /etc/toprecs/config, readOnly: true}
            - {name: secrets, mountPath: /etc/toprecs/secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: toprecs}
        - name: secrets
          secret: {secretName: toprecs, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
