# The Coppice stack: `docker compose up --build --wait`. See docs/operate/stack.md.
name: coppice

x-service: &service
  build: &build
    context: .
    dockerfile: deploy/Dockerfile
  # Root only until deploy/docker/coppice.sh has become the owner of the workspace, before Node starts.
  user: root
  cap_drop: [ALL]
  # To change user, and for the init process to pass signals to that user's processes.
  cap_add: [SETUID, SETGID, KILL]
  security_opt: ['no-new-privileges:true']
  init: true
  restart: unless-stopped
  stop_grace_period: 50s
  logging: &logging
    driver: local

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 2m

x-any-service: &any-service
  COPPICE_HEALTH_SOCKET: /tmp/health.sock
  # A name with no value is passed on from the shell or from .env, if it is set there.
  COPPICE_LOG_LEVEL:
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-environment: &environment
  <<: *any-service
  COPPICE_HOME: /var/lib/coppice
  COPPICE_NATS_URL: nats://nats:4222
  COPPICE_NATS_TOKEN_FILE: /run/secrets/nats/secret
  COPPICE_STORE_TOKEN_FILE: /run/secrets/store/secret

x-store-user: &store-user
  COPPICE_STORE_ADDRESS: session-store:7421

x-jobs-user: &jobs-user
  COPPICE_REDIS_URL: redis://redis:6379
  COPPICE_REDIS_PASSWORD_FILE: /run/secrets/redis/secret

x-model-user: &model-user
  AI_GATEWAY_API_KEY:
  ANTHROPIC_API_KEY:
  ANTHROPIC_BASE_URL:
  ANT_LING_API_KEY:
  AWS_ACCESS_KEY_ID:
  AWS_BEARER_TOKEN_BEDROCK:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL_BEDROCK_RUNTIME:
  AWS_REGION:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AZURE_OPENAI_API_KEY:
  AZURE_OPENAI_API_VERSION:
  AZURE_OPENAI_BASE_URL:
  AZURE_OPENAI_DEPLOYMENT_NAME_MAP:
  AZURE_OPENAI_ENDPOINT:
  AZURE_OPENAI_RESOURCE_NAME:
  BASETEN_API_KEY:
  CEREBRAS_API_KEY:
  CLOUDFLARE_ACCOUNT_ID:
  CLOUDFLARE_API_KEY:
  CLOUDFLARE_GATEWAY_ID:
  DEEPSEEK_API_KEY:
  FIREWORKS_API_KEY:
  GEMINI_API_KEY:
  GOOGLE_API_KEY:
  GOOGLE_CLOUD_API_KEY:
  GOOGLE_CLOUD_LOCATION:
  GOOGLE_CLOUD_PROJECT:
  GOOGLE_GEMINI_BASE_URL:
  GOOGLE_GENERATIVE_AI_API_KEY:
  GOOGLE_VERTEX_BASE_URL:
  GROQ_API_KEY:
  HF_TOKEN:
  KIMI_API_KEY:
  META_API_KEY:
  MINIMAX_API_KEY:
  MINIMAX_CN_API_KEY:
  MISTRAL_API_KEY:
  MOONSHOT_API_KEY:
  NVIDIA_API_KEY:
  OLLAMA_HOST:
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  OPENCODE_API_KEY:
  OPENROUTER_API_KEY:
  QWEN_TOKEN_PLAN_API_KEY:
  QWEN_TOKEN_PLAN_CN_API_KEY:
  QWEN_TOKEN_PLAN_INDIVIDUAL_API_KEY:
  QWEN_TOKEN_PLAN_INDIVIDUAL_CN_API_KEY:
  QWEN_TOKEN_PLAN_TEAM_API_KEY:
  QWEN_TOKEN_PLAN_TEAM_CN_API_KEY:
  RADIUS_API_KEY:
  TOGETHER_API_KEY:
  XAI_API_KEY:
  XIAOMI_API_KEY:
  XIAOMI_TOKEN_PLAN_AMS_API_KEY:
  XIAOMI_TOKEN_PLAN_CN_API_KEY:
  XIAOMI_TOKEN_PLAN_SGP_API_KEY:
  ZAI_API_KEY:
  ZAI_CODING_CN_API_KEY:
  HTTPS_PROXY:
  NO_PROXY:

# At the same path as on the host, so that the host's paths work as the directories of sessions.
x-workspace: &workspace
  type: bind
  source: &workspace-path ${COPPICE_WORKSPACE:-${PWD:?set COPPICE_WORKSPACE to the folder of your projects}}
  target: *workspace-path
  bind: { create_host_path: false }

services:
  # Generates the credentials on the first start, and gives the volumes their owners.
  init:
    build: *build
    entrypoint: [/opt/coppice/deploy/docker/init.sh]
    user: root
    cap_drop: [ALL]
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    network_mode: none
    environment:
      COPPICE_HOME: /var/lib/coppice
      COPPICE_LINK_DIR: /run/gateway
      COPPICE_NATS_DIR: /var/lib/nats
      COPPICE_NATS_USER: &nats-user '65534:65534'
      COPPICE_SECRETS_DIR: /run/secrets
      COPPICE_USER:
      COPPICE_WORKSPACE: *workspace-path
    volumes:
      - home:/var/lib/coppice
      - gateway-socket:/run/gateway
      - nats-data:/var/lib/nats
      - host-secret:/run/secrets/host
      - nats-secret:/run/secrets/nats
      - owner-secret:/run/secrets/owner
      - postgres-secret:/run/secrets/postgres
      - redis-secret:/run/secrets/redis
      - store-secret:/run/secrets/store
      - { <<: *workspace, read_only: true }

  session-store:
    <<: *service
    command: [serve, session-store]
    healthcheck: { <<: *health, test: [CMD, coppice, serve, session-store, --check] }
    environment:
      <<: [*environment, *jobs-user]
      COPPICE_LISTEN: 0.0.0.0:7421
      COPPICE_POSTGRES_URL: postgres://coppice@postgres:5432/coppice
      COPPICE_POSTGRES_PASSWORD_FILE: /run/secrets/postgres/secret
    volumes:
      - home:/var/lib/coppice
      - nats-secret:/run/secrets/nats:ro
      - postgres-secret:/run/secrets/postgres:ro
      - redis-secret:/run/secrets/redis:ro
      - store-secret:/run/secrets/store:ro
    depends_on:
      nats: { condition: service_healthy }
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  turn-runner:
    <<: *service
    command: [serve, turn-runner]
    healthcheck: { <<: *health, test: [CMD, coppice, serve, turn-runner, --check] }
    environment:
      <<: [*environment, *store-user, *model-user]
      COPPICE_LEASE_TTL_MS:
    extra_hosts: ['host.docker.internal:host-gateway']
    volumes:
      - home:/var/lib/coppice
      - nats-secret:/run/secrets/nats:ro
      - store-secret:/run/secrets/store:ro
    depends_on:
      session-store: { condition: service_healthy }

  # It runs the agent's commands, so it has no provider's key, and no secret but the token of its own link.
  workspace-host:
    <<: *service
    build:
      <<: *build
      args: { TOOLCHAIN_PACKAGES: '${COPPICE_TOOLCHAIN_PACKAGES:-}' }
    command: [serve, workspace-host]
    healthcheck: { <<: *health, test: [CMD, coppice, serve, workspace-host, --check] }
    environment:
      <<: *any-service
      COPPICE_CA_FILE: ''
      COPPICE_GATEWAY: unix:/run/gateway/gateway.sock
      COPPICE_HOST_TOKEN_FILE: /run/secrets/host/secret
      # The services run as the owner of this folder.
      COPPICE_OWNED_DIR: /run/gateway
      GIT_AUTHOR_EMAIL:
      GIT_AUTHOR_NAME:
      GIT_COMMITTER_EMAIL:
      GIT_COMMITTER_NAME:
      HTTPS_PROXY:
      NO_PROXY:
    extra_hosts: ['host.docker.internal:host-gateway']
    # Without a mode it would get the image's, 0700, and belong to root. The folders below would be out of reach.
    tmpfs: ['/var/lib/coppice:mode=0755']
    volumes:
      - gateway-socket:/run/gateway:ro
      - host-secret:/run/secrets/host:ro
      # Its user's home, which has the sessions' worktrees and the sign-ins to MCP servers.
      - host-files:/var/cache/coppice
      - *workspace
      # Of the home, only the text that the model reads.
      - &profile-text
        type: volume
        source: home
        read_only: true
        target: /var/lib/coppice/profiles/default/skills
        volume: { subpath: profiles/default/skills }
      - <<: *profile-text
        target: /var/lib/coppice/profiles/default/prompts
        volume: { subpath: profiles/default/prompts }
      - <<: *profile-text
        target: /var/lib/coppice/profiles/default/memory
        volume: { subpath: profiles/default/memory }
    depends_on:
      gateway: { condition: service_healthy }

  compactor:
    <<: *service
    command: [serve, compactor]
    healthcheck: { <<: *health, test: [CMD, coppice, serve, compactor, --check] }
    environment:
      <<: [*environment, *store-user, *jobs-user, *model-user]
      COPPICE_LEASE_TTL_MS:
    extra_hosts: ['host.docker.internal:host-gateway']
    volumes: &worker-volumes
      - home:/var/lib/coppice
      - nats-secret:/run/secrets/nats:ro
      - redis-secret:/run/secrets/redis:ro
      - store-secret:/run/secrets/store:ro
    depends_on:
      session-store: { condition: service_healthy }

  predictor:
    <<: *service
    command: [serve, predictor]
    healthcheck: { <<: *health, test: [CMD, coppice, serve, predictor, --check] }
    environment:
      <<: [*environment, *store-user, *jobs-user, *model-user]
      OPENAI_CODEX_OAUTH_TOKEN:
    extra_hosts: ['host.docker.internal:host-gateway']
    volumes: *worker-volumes
    depends_on:
      redis: { condition: service_healthy }
      session-store: { condition: service_healthy }

  gc:
    <<: *service
    command: [serve, gc]
    healthcheck: { <<: *health, test: [CMD, coppice, serve, gc, --check] }
    environment:
      <<: [*environment, *store-user, *jobs-user]
    volumes: *worker-volumes
    depends_on:
      redis: { condition: service_healthy }
      session-store: { condition: service_healthy }

  gateway:
    <<: *service
    command: [serve, gateway]
    healthcheck: { <<: *health, test: [CMD, coppice, serve, gateway, --check] }
    environment:
      <<: [*environment, *store-user, *jobs-user]
      COPPICE_LISTEN: 0.0.0.0:7420
      COPPICE_DASHBOARD_LISTEN: 0.0.0.0:7421
      COPPICE_HOST_TOKEN_FILE: /run/secrets/host/secret
      COPPICE_SOCKET: /run/gateway/gateway.sock
      COPPICE_TOKEN_FILE: /run/secrets/owner/secret
      # For `docker compose exec gateway coppice …`.
      COPPICE_GATEWAY: unix:/run/gateway/gateway.sock
      # For channels.
      HTTPS_PROXY:
      NO_PROXY:
    ports:
      - '${COPPICE_PUBLISH:-127.0.0.1:7420}:7420'
      - '${COPPICE_PUBLISH_DASHBOARD:-127.0.0.1:7421}:7421'
    volumes:
      - home:/var/lib/coppice
      - gateway-socket:/run/gateway
      - host-secret:/run/secrets/host:ro
      - nats-secret:/run/secrets/nats:ro
      - owner-secret:/run/secrets/owner:ro
      - redis-secret:/run/secrets/redis:ro
      - store-secret:/run/secrets/store:ro
    depends_on:
      redis: { condition: service_healthy }
      session-store: { condition: service_healthy }
      turn-runner: { condition: service_healthy }

  # The images of Postgres and Redis start as root, take their data folders, and become their own users.
  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    logging: *logging
    shm_size: 256m
    environment:
      POSTGRES_USER: coppice
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres/secret
      # The image would let in anyone inside its own container.
      POSTGRES_INITDB_ARGS: --auth=scram-sha-256
    # Over TCP, which stays closed while the first start prepares the database.
    healthcheck: { <<: *health, test: [CMD, pg_isready, --host=127.0.0.1, --username=coppice] }
    volumes:
      - postgres-data:/var/lib/postgresql/data
      - postgres-secret:/run/secrets/postgres:ro
    depends_on: &after-init
      init: { condition: service_completed_successfully }

  nats:
    image: nats:2.11-alpine
    restart: unless-stopped
    logging: *logging
    user: *nats-user
    command: [nats-server, --config=/run/secrets/nats/nats.conf, --jetstream, --store_dir=/var/lib/nats]
    # It opens this port last. Its monitoring port stays closed, since that takes no credential.
    healthcheck: { <<: *health, test: [CMD, nc, -z, 127.0.0.1, '4222'] }
    volumes:
      - nats-data:/var/lib/nats
      - nats-secret:/run/secrets/nats:ro
    depends_on: *after-init

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    logging: *logging
    command: [redis-server, /run/secrets/redis/redis.conf, --maxmemory-policy, noeviction]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'REDISCLI_AUTH=$$(cat /run/secrets/redis/secret) redis-cli ping | grep -q PONG']
    volumes:
      - redis-data:/data
      - redis-secret:/run/secrets/redis:ro
    depends_on: *after-init

  # The trace viewer: OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4318 docker compose --profile traces up
  jaeger:
    image: jaegertracing/jaeger:2.10.0
    profiles: [traces]
    logging: *logging
    ports: ['127.0.0.1:16686:16686']

volumes:
  home:
  gateway-socket:
  host-files:
  nats-data:
  postgres-data:
  redis-data:
  # One volume a secret, so that each container gets only those that it needs.
  host-secret:
  nats-secret:
  owner-secret:
  postgres-secret:
  redis-secret:
  store-secret:
