# Two replicas behind nginx. See docs/deployment.md.
name: ssegate

x-replica: &replica
  image: ssegate:0.3.0
  pull_policy: never
  env_file: keys.env
  environment:
    SSEGATE_CONFIG: /etc/ssegate/config.toml
  volumes:
    - ./config.toml:/etc/ssegate/config.toml:ro
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  ulimits:
    nofile: 65536
  stop_grace_period: 320s
  restart: unless-stopped

services:
  # The addresses are fixed because nginx looks a name up only when it starts. nginx.conf has them too.
  a:
    <<: *replica
    networks:
      default: { ipv4_address: 172.30.84.11 }
  b:
    <<: *replica
    networks:
      default: { ipv4_address: 172.30.84.12 }

  nginx:
    image: nginx:1.28-alpine
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      # - ./tls:/etc/nginx/tls:ro
    ports:
      - 127.0.0.1:8080:8080
      # - 8443:8443 # For other machines, with the TLS lines of nginx.conf and the mount above.
    depends_on:
      a: { condition: service_healthy }
      b: { condition: service_healthy }
    stop_grace_period: 320s
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.84.0/24
