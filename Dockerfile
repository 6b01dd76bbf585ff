ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUN_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# Linked statically, so that the image needs no other file.
RUN cargo rustc --release --locked --bin pgsub -- -C target-feature=+crt-static -C strip=symbols \
    && mkdir -m 0700 /data

FROM ${RUN_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/pgsub /usr/local/bin/pgsub
COPY --from=build --chown=65532:65532 /data /var/lib/pgsub
COPY --from=build --chown=65532:65532 /data /backups
USER 65532:65532
ENV PATH=/usr/local/bin:/usr/bin:/bin PGSUB_DATA_DIR=/var/lib/pgsub PGSUB_LISTEN=0.0.0.0:5432
VOLUME /var/lib/pgsub
EXPOSE 5432
HEALTHCHECK --interval=5s --start-period=1h CMD ["/usr/local/bin/pgsub", "status", "--ready"]
ENTRYPOINT ["/usr/local/bin/pgsub"]
