# One image with all three programs: seckill-svc, order-svc and seckill.
ARG RUST_IMAGE=rust:1.100-trixie
ARG BASE_IMAGE=debian:trixie-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin seckill --bin seckill-svc --bin order-svc \
    && install -m 755 -D -t /programs deploy/image/* \
        target/release/seckill target/release/seckill-svc target/release/order-svc \
    && rm -r target

FROM ${BASE_IMAGE}
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home seckill \
    && install -d -o seckill /secrets/app /secrets/postgres /secrets/redis /secrets/rabbitmq /secrets/grafana
COPY --from=build /programs/ /usr/local/bin/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 10001:10001
ENV SECKILL_LISTEN=0.0.0.0:8080
CMD ["seckill-svc"]
