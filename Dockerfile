FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo install --locked --path . --root /installed

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home coldcall && install -d -o coldcall -g coldcall /data
COPY --from=build /installed/bin/coldcall /usr/local/bin/coldcall
USER 10001
# `serve` reads the first address and `worker` the second, so one health check fits both.
ENV COLDCALL_LISTEN=0.0.0.0:8080 COLDCALL_METRICS_LISTEN=0.0.0.0:8080 COLDCALL_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=12s --start-period=20s CMD ["curl", "-fsS", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["coldcall"]
CMD ["serve"]
