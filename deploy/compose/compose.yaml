# Kafka, the daemon, a simulated stream, Prometheus and Grafana on one machine: see docs/deploy.md.
# Every port is published on loopback only.
name: toprecs

x-toprecs: &toprecs
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

x-feeder: &feeder
  <<: *toprecs
  environment:
    TOPRECS_KAFKA_BOOTSTRAP_SERVERS: kafka:19092
  volumes: ["./feeder.py:/opt/feeder.py:ro"]
  healthcheck: {disable: true}

services:
  kafka:
    image: apache/kafka:4.2.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  # Creates the ratings topic, sends the first half of the stream, and exits.
  history:
    <<: *feeder
    command: [python, /opt/feeder.py]
    depends_on:
      kafka: {condition: service_healthy}

  feeder:
    <<: *feeder
    command: [python, /opt/feeder.py, --live, "25"]
    depends_on:
      history: {condition: service_completed_successfully}

  toprecs:
    <<: *toprecs
    hostname: toprecs
    restart: unless-stopped
    stop_grace_period: 2m
    mem_limit: 4g
    environment:
      TOPRECS_KAFKA_BOOTSTRAP_SERVERS: kafka:19092
      TOPRECS_API_HOST: 0.0.0.0
      TOPRECS_API_TOKEN: ${TOPRECS_API_TOKEN:?make one with openssl rand -hex 32}
    ports: ["127.0.0.1:8108:8108"]
    volumes: ["toprecs:/var/lib/toprecs"]
    depends_on:
      history: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      # Anyone on this machine may look, and there is no account whose password could be guessed.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/toprecs.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/toprecs.yaml:ro
      - ../grafana:/etc/grafana/dashboards:ro

volumes:
  kafka:
  toprecs:
  prometheus:
