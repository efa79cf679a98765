# A test cluster: one server with TLS and tokens, and workloads that write down what it tells them.
# scripts/compose-test runs it through faults. docs/deployment.md tells how to use it by hand.
name: baton-test

x-confined: &confined
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [cluster]

x-client: &client
  <<: *confined
  image: baton-stress
  environment: &client-environment
    BATON_ADDRESS: server:7420
    BATON_TLS_CA: /secrets/client/ca.pem
    BATON_TOKEN_FILE: /secrets/client/workload.token
  volumes:
    - client-secrets:/secrets/client:ro
    - journals:/journals
  depends_on: [server]

services:
  # Does nothing after the first start.
  secrets:
    <<: *confined
    image: baton-stress
    build: {context: ., target: stress, args: [BASE, JOBS, CMAKE_FLAGS]}
    entrypoint: [baton-test-secrets, /secrets/server, /secrets/client, "DNS:server"]
    volumes:
      - server-secrets:/secrets/server
      - client-secrets:/secrets/client

  server:
    <<: *confined
    image: baton
    build: {context: ., target: server, args: [BASE, JOBS, CMAKE_FLAGS]}
    command: ${SERVER_FLAGS:-}
    environment:
      BATON_TLS_CERT: /secrets/server/server.pem
      BATON_TLS_KEY: /secrets/server/server.key
      BATON_TOKENS: /secrets/server/tokens
      # So that the others get on with their work while a client that is cut off holds locks.
      BATON_LOCK_TIMEOUT: 1s
    volumes:
      - data:/var/lib/baton
      - server-secrets:/secrets/server:ro
    stop_grace_period: 30s
    depends_on:
      secrets: {condition: service_completed_successfully}

  # Each is known to the server by its container's id. They stop after an hour, since journals grow.
  workload:
    <<: *client
    entrypoint: [sh, -c, 'exec baton-stress --label "$$(uname -n)" "$$@"', sh]
    command: work /journals --seconds 3600 --hang-up 200 ${WORKLOAD_FLAGS:-}
    deploy: {replicas: 2}
    stop_grace_period: 4m

  check:
    <<: *client
    profiles: [tools]
    command: check /journals --crashes

  shell:
    <<: *client
    profiles: [tools]
    entrypoint: [baton]
    environment:
      <<: *client-environment
      BATON_TOKEN_FILE: /secrets/client/admin.token
      HOME: /tmp

  prometheus:
    profiles: [metrics]
    image: prom/prometheus:v2.53.0
    command: --config.file=/etc/prometheus/test-cluster.yml --storage.tsdb.path=/prometheus
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]
    networks: [cluster, default]
    ports: ["127.0.0.1:9090:9090"]

networks:
  cluster: {internal: true}

volumes:
  data:
  journals:
  server-secrets:
  client-secrets:
