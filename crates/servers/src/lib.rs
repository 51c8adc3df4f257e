//! Private Redis, RabbitMQ and Postgres on loopback.
