#!/usr/bin/env bash
# What the entrypoints of the three servers' official images are documented to do.
set -euo pipefail

create_database() {
    install -d -m 700 -o postgres "${PGDATA%/*}" "$PGDATA"
    echo "$POSTGRES_PASSWORD" >/tmp/password
    # A debug build spends so long on the usual 4,096 rounds that a busy machine's logins time out.
    gosu postgres initdb --set scram_iterations=16 --username="$POSTGRES_USER" --pwfile=/tmp/password
    rm /tmp/password
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
    gosu postgres pg_ctl --options="-c listen_addresses=''" --wait start
    gosu postgres createdb --username="$POSTGRES_USER" "${POSTGRES_DB:-$POSTGRES_USER}"
    gosu postgres pg_ctl --wait stop
}

case $1 in
postgres)
    : "${POSTGRES_USER:=postgres}" "${POSTGRES_PASSWORD:?}"
    export POSTGRES_USER
    [[ -s $PGDATA/PG_VERSION ]] || create_database
    exec gosu postgres "$@"
    ;;
redis-server) exec gosu redis "$@" --protected-mode no ;;
rabbitmq*) exec gosu rabbitmq "$@" ;;
*) exec "$@" ;;
esac
