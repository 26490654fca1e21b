apiVersion: v1
kind: ConfigMap
metadata:
  name: toprecs
  labels: {app.kubernetes.io/name: toprecs}
data:
  # The files under /etc/toprecs/secrets come from the Secret `toprecs`: see docs/deploy.md.
  config.yaml: |
    kafka:
      bootstrap_servers: kafka-bootstrap:9093
      group_id: toprecs
      new_topics:
        partitions: 12  # divides evenly among 2, 3, 4 or 6 replicas
      tls:
        ca_file: /etc/toprecs/secrets/kafka-ca.pem
      sasl:
        mechanism: SCRAM-SHA-512
        username: toprecs
        password_file: /etc/toprecs/secrets/kafka-password
    api:
      host: 0.0.0.0
      token_file: /etc/toprecs/secrets/api-token
