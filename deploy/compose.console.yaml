# Adds the console to compose.yaml and compose.valkey.yaml. docs/deployment.md has the lines for `.env`.
# Only this replica has the admin key, and nginx sends it nothing. On the others all of /admin is 404.

x-replica: &replica
  environment:
    SSEGATE_STORE__HISTORY: 100000

services:
  a: *replica
  b: *replica

  console:
    extends: { file: compose.yaml, service: a }
    environment:
      SSEGATE_SERVER__ADMIN_KEY: ${ADMIN_KEY:?put it in deploy/.env}
      SSEGATE_STORE__URL: redis://:${VALKEY_PASSWORD:?put it in deploy/.env}@valkey:6379
      SSEGATE_STORE__HISTORY: 100000
    networks:
      default: { ipv4_address: 172.30.84.13 }
    ports:
      - 127.0.0.1:8081:8080 # From another machine: ssh -L 8081:127.0.0.1:8081 HOST
    depends_on: [valkey]
