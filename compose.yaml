# A publisher with a sample database, and a replica of it on port 5433.
services:
  publisher:
    image: postgres:18
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes:
      - ./demo/library.sql:/docker-entrypoint-initdb.d/library.sql:ro
      - publisher:/var/lib/postgresql
    healthcheck:
      # It listens on TCP only once the sample has been loaded.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 1s
      retries: 120

  replica:
    build: .
    depends_on:
      publisher:
        condition: service_healthy
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
      PGPASSWORD: ${POSTGRES_PASSWORD}
      PGSUB_PUBLISHER: host=publisher user=postgres dbname=postgres
      PGSUB_PUBLICATION: library
    ports:
      - 127.0.0.1:5433:5432
    volumes:
      - replica:/var/lib/pgsub

volumes:
  publisher:
  replica:
