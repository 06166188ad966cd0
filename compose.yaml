# One API and two workers, on PostgreSQL and S3:
#
#   export COLDCALL_TOKEN=$(openssl rand -hex 32) STORE_PASSWORD=$(openssl rand -hex 32)
#   docker compose up --build
#
# Keep STORE_PASSWORD: the database remembers it.
name: coldcall

x-stores: &stores
  COLDCALL_DATABASE_URL: postgres://coldcall:${STORE_PASSWORD:?choose a password of letters and digits}@postgres/coldcall
  COLDCALL_BLOB_URL: s3://coldcall
  AWS_ENDPOINT: http://s3:8333
  AWS_ALLOW_HTTP: "true"
  AWS_ACCESS_KEY_ID: coldcall
  AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD}

x-coldcall: &coldcall
  build: .
  restart: unless-stopped
  # Longer than --drain-timeout.
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy
    bucket:
      condition: service_completed_successfully

services:
  api:
    <<: *coldcall
    command: [serve, --workers, "0"]
    environment:
      <<: *stores
      COLDCALL_WRITE_TOKEN: ${COLDCALL_TOKEN:?choose the token that clients will send}
    ports: ["8080:8080"]

  worker:
    <<: *coldcall
    command: [worker, --workers, "1"]
    environment: *stores
    deploy:
      replicas: 2

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: coldcall
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, coldcall]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -dir=/data, -ip=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -master.peers=none, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: coldcall
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD}
    volumes: ["blobs:/data"]

  # Makes the bucket once S3 answers. 409 means that it is there already.
  bucket:
    build: .
    depends_on: [s3]
    environment: *stores
    entrypoint: [sh, -c]
    command:
      - >-
        until curl -s -o /dev/null -w '%{http_code}' -X PUT --aws-sigv4 aws:amz:us-east-1:s3
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD'
        -u "$$AWS_ACCESS_KEY_ID:$$AWS_SECRET_ACCESS_KEY" "$$AWS_ENDPOINT/coldcall" | grep -qE '200|409';
        do sleep 1; done

volumes:
  database:
  blobs:
