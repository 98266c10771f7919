# Adds a Valkey to compose.yaml, in which the replicas share limits, spend and resumable answers.
# docs/deployment.md has the two lines for `.env` that turn it on.

x-replica: &replica
  environment:
    SSEGATE_STORE__URL: redis://:${VALKEY_PASSWORD:?put it in deploy/.env}@valkey:6379
  depends_on: [valkey]

services:
  a: *replica
  b: *replica

  valkey:
    image: valkey/valkey:9.1.0
    # Without `appendonly`, a crash would forget up to an hour of spend.
    command: [valkey-server, --appendonly, "yes", --save, "", --requirepass, "${VALKEY_PASSWORD}"]
    user: "999:999"
    volumes:
      - valkey:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped

volumes:
  valkey:
