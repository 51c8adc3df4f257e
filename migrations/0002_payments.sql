-- What follows an order: its payments, and the feed that tells the shop.

CREATE TYPE refund_cause AS ENUM ('late', 'cancelled', 'wrong_amount', 'paid_already', 'unknown_order');

-- Every notice that the shop sent. Rows are never deleted, and hold a copy of what they need from
-- the order, since a rehearsal's orders are.
CREATE TABLE payments (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    received_at  timestamptz NOT NULL DEFAULT date_trunc('milliseconds', now()),
    payment_id   text COLLATE "C" NOT NULL UNIQUE,
    -- Text, because money sent with a mangled order number is money too.
    order_sn     text COLLATE "C" NOT NULL,
    amount       bigint NOT NULL,
    charged      bigint,
    reference    text,
    -- Why the money must go back; NULL when it paid for its order.
    cause        refund_cause,
    -- When the shop said that it had paid the money back.
    paid_back_at timestamptz,
    -- NULL for an unknown order.
    session_id   bigint,
    sku_id       bigint,
    buyer        text,
    test         boolean NOT NULL
);
CREATE UNIQUE INDEX one_payment_per_order ON payments (order_sn) WHERE cause IS NULL;
CREATE INDEX payments_by_time ON payments (received_at, id);
CREATE INDEX refunds_due ON payments (id) WHERE cause IS NOT NULL AND paid_back_at IS NULL;

CREATE TYPE event_type AS ENUM ('order.paid', 'order.closed', 'payment.refund_due', 'session.closed');

-- A row is a run of events of one type from one transaction. It gets its place in the feed only
-- after it is committed, so one that commits late cannot land behind a reader.
CREATE TABLE events (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- The feed's number for the last of `payloads`.
    last_number bigint,
    size        integer     NOT NULL,
    type        event_type  NOT NULL,
    -- JSON, as the shop reads it.
    payloads    text[]      NOT NULL
);
CREATE UNIQUE INDEX events_in_order ON events (last_number) WHERE last_number IS NOT NULL;
CREATE INDEX events_to_number ON events (id) WHERE last_number IS NULL;

-- The feed holds the events from `trimmed` + 1 to `head`. Numbering and trimming lock this row.
CREATE TABLE feed (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    head     bigint NOT NULL DEFAULT 0,
    trimmed  bigint NOT NULL DEFAULT 0
);
INSERT INTO feed DEFAULT VALUES;

ALTER TABLE sessions
    -- The end time for which `session.closed` was sent.
    ADD closed_for timestamptz NOT NULL DEFAULT '-infinity',
    -- A deleted rehearsal whose orders and log are gone.
    ADD purged     boolean     NOT NULL DEFAULT false;
CREATE INDEX sessions_to_close ON sessions (end_time) WHERE closed_for < end_time AND NOT test AND NOT deleted;
CREATE INDEX sessions_to_purge ON sessions (id) WHERE test AND deleted AND NOT purged;

-- For seckill-svc. Page the first by (received_at, id), the second by id.

CREATE VIEW payment_view AS
SELECT id, received_at, payment_id, order_sn, session_id, sku_id, buyer, amount, charged, reference,
       CASE WHEN cause IS NULL THEN 'paid' ELSE 'refund_due' END AS status,
       cause::text AS cause, paid_back_at, test
FROM payments;

CREATE VIEW refunds_due_view AS
SELECT id, received_at, payment_id, order_sn, session_id, sku_id, buyer, amount, charged, reference,
       cause::text AS cause, test
FROM payments WHERE cause IS NOT NULL AND paid_back_at IS NULL;
