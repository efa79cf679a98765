# Three servers as one cluster, for trying it on one machine. They have neither TLS nor tokens, so
# their ports are published on loopback only. docs/deployment.md tells how to use it.
name: baton

x-confined: &confined
  image: baton
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-member: &member
  <<: *confined
  environment:
    BATON_PEERS: a=a:7420,b=b:7420,c=c:7420
    BATON_CLUSTER_SECRET: /secrets/cluster/secret
    # The default is for a server that has its machine to itself.
    BATON_MAX_MEMORY: ${MAX_MEMORY:-1GiB}
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    secret: {condition: service_completed_successfully}

services:
  # Does nothing after the first start.
  secret:
    <<: *confined
    build: {context: ., target: server, args: [BASE, JOBS, CMAKE_FLAGS]}
    working_dir: /secrets/cluster
    entrypoint:
      - sh
      - -c
      - test -s secret || { umask 077 && openssl rand -hex 32 >new && sync new && mv new secret; }
    healthcheck: {disable: true}
    volumes: ["secret:/secrets/cluster"]

  a:
    <<: *member
    command: --node a --insecure
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["data-a:/var/lib/baton", "secret:/secrets/cluster:ro"]

  b:
    <<: *member
    command: --node b --insecure
    ports: ["127.0.0.1:7430:7420"]
    volumes: ["data-b:/var/lib/baton", "secret:/secrets/cluster:ro"]

  c:
    <<: *member
    command: --node c --insecure
    ports: ["127.0.0.1:7440:7420"]
    volumes: ["data-c:/var/lib/baton", "secret:/secrets/cluster:ro"]

  shell:
    <<: *confined
    profiles: [tools]
    entrypoint: [baton]
    healthcheck: {disable: true}
    environment:
      BATON_ADDRESS: a:7420,b:7420,c:7420
      HOME: /tmp

  prometheus:
    profiles: [metrics]
    image: prom/prometheus:v2.53.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

# Compose would take a name of one letter for a Windows drive.
volumes:
  data-a:
  data-b:
  data-c:
  secret:
