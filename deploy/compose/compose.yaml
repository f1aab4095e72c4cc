# A cluster on one machine, which it also profiles; see docs/install.md. Its links are plain text, so its ports are
# published on loopback only.
name: fleetprof

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]

x-server: &server
  <<: *confined
  build: {context: ../.., dockerfile: deploy/container/Containerfile, target: server}
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  stop_grace_period: 70s

x-worker: &worker
  <<: *server
  # A worker advertises its container's host name.
  command:
    - worker
    - --brokers=kafka:9092
    - --data=/var/lib/fleetprof
    - --listen=0.0.0.0:9471
    - --tokens=/run/secrets/tokens
    - --token-file=/run/secrets/admin
    - --retain=168h
    - --bucket=s3://fleetprof/history
  environment:
    AWS_ENDPOINT_URL: http://s3:8333
    # Like Kafka here, it takes anybody who reaches it.
    AWS_ACCESS_KEY_ID: any
    AWS_SECRET_ACCESS_KEY: any
  # Only a cache.
  volumes: [/var/lib/fleetprof]
  secrets: [tokens, admin]
  depends_on:
    bucket: {condition: service_completed_successfully}
    topics: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9471/readyz"]

services:
  kafka:
    image: docker.io/apache/kafka:4.1.2
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "127.0.0.1:9092"]
      interval: 15s
      timeout: 15s
      start_period: 1m

  topics:
    <<: *server
    restart: on-failure
    command: [topics, create, "--brokers=kafka:9092", --partitions=4]
    depends_on:
      kafka: {condition: service_healthy}

  s3:
    image: docker.io/chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=0]
    volumes: ["s3:/data"]

  bucket:
    <<: *server
    restart: on-failure
    entrypoint: [sh, -c, "curl -fsI http://s3:8333/fleetprof || curl -fsX PUT http://s3:8333/fleetprof"]
    depends_on: [s3]

  worker1:
    <<: *worker
    hostname: worker1

  worker2:
    <<: *worker
    hostname: worker2

  query:
    <<: *server
    command:
      - query
      - --brokers=kafka:9092
      - --bucket=s3://fleetprof/history
      - --listen=0.0.0.0:9470
      - --tokens=/run/secrets/tokens
      - --token-file=/run/secrets/admin
    secrets: [tokens, admin]
    ports: ["127.0.0.1:9470:9470"]
    depends_on:
      topics: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9470/healthz"]

  agent:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/container/Containerfile, target: agent}
    command:
      - --url=http://query:9470
      - --token-file=/run/secrets/ingest
      - --spool=/var/lib/fleetprof-agent
      - --root=/host
    secrets: [ingest]
    pid: host
    # The device is named after the machine.
    uts: host
    cap_add: [DAC_READ_SEARCH, SYS_PTRACE]
    # Docker's AppArmor profile would hide the descriptors of every process outside a container.
    security_opt: ["no-new-privileges:true", "apparmor:unconfined"]
    volumes: ["/proc:/host/proc:ro", "/sys:/host/sys:ro", "spool:/var/lib/fleetprof-agent"]
    depends_on: [query]

  prometheus:
    image: docker.io/prom/prometheus:v2.53.4
    restart: unless-stopped
    secrets: [read]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: docker.io/grafana/grafana:11.6.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/read
    secrets: [read]
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./datasource.yml:/etc/grafana/provisioning/datasources/fleetprof.yml:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/fleet.json:/var/lib/grafana/dashboards/fleetprof/fleet.json:ro
      - ../grafana/pipeline.json:/var/lib/grafana/dashboards/fleetprof/pipeline.json:ro
    depends_on: [prometheus]

secrets:
  tokens: {file: secrets/tokens}
  ingest: {file: secrets/ingest}
  read: {file: secrets/read}
  admin: {file: secrets/admin}

volumes:
  kafka:
  s3:
  spool:
  prometheus:
