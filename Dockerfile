ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUN_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked && mkdir -m 0700 /data

FROM ${RUN_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/pgsub /usr/local/bin/pgsub
COPY --from=build --chown=65532:65532 /data /var/lib/pgsub
USER 65532:65532
ENV PGSUB_DATA_DIR=/var/lib/pgsub PGSUB_LISTEN=0.0.0.0:5432
VOLUME /var/lib/pgsub
EXPOSE 5432
ENTRYPOINT ["/usr/local/bin/pgsub"]
