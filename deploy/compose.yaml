# Needs CALIBRATE_URL, SECRET_KEY and POSTGRES_PASSWORD in ./.env, and cert.pem and key.pem in ./tls.
x-calibrate: &calibrate
  build: ..
  restart: unless-stopped
  env_file: .env  # Also the place for judges' keys and single sign-on.
  environment:
    CALIBRATE_URL: ${CALIBRATE_URL:?}
    SECRET_KEY: ${SECRET_KEY:?}
    DATABASE_URL: postgres://postgres@postgres/postgres
    PGPASSWORD: ${POSTGRES_PASSWORD:?}
    REDIS_URL: redis://redis:6379/0
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

services:
  web: *calibrate
  worker:
    <<: *calibrate
    command: calibrate worker
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: { test: pg_isready -h 127.0.0.1 -U postgres, interval: 2s, retries: 30 }
  redis:
    image: redis:7
    restart: unless-stopped
  proxy:
    image: nginx:stable
    restart: unless-stopped
    ports: ["443:443"]
    volumes: [./nginx.conf:/etc/nginx/conf.d/default.conf:ro, ./tls:/tls:ro]
    depends_on: [web]

volumes:
  postgres:
