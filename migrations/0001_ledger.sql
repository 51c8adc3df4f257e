-- The ledger: sales, stock, orders, and the log that Redis follows.
-- Amounts are whole minor units (cents, fen) of the one currency in `shop`.

CREATE TABLE shop (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    currency text NOT NULL
);

CREATE TYPE sale_mode AS ENUM ('first_come', 'lottery', 'queue');

-- Whatever changes a session, its items or their stock first locks this row (several: in id order).
CREATE TABLE sessions (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text        NOT NULL,
    start_time timestamptz NOT NULL,
    end_time   timestamptz NOT NULL CHECK (end_time > start_time),
    mode       sale_mode   NOT NULL DEFAULT 'first_come',
    -- Who may buy, and the schedule of a lottery or a waiting room.
    rules      jsonb       NOT NULL DEFAULT '{}',
    test       boolean     NOT NULL DEFAULT false,
    stopped    boolean     NOT NULL DEFAULT false,
    deleted    boolean     NOT NULL DEFAULT false,
    -- Over and settled: Redis no longer holds it.
    retired    boolean     NOT NULL DEFAULT false,
    -- Rises with every change of the definition, items included.
    revision   bigint      NOT NULL DEFAULT 1,
    -- The number of the session's last entry.
    log_head   bigint      NOT NULL DEFAULT 0,
    -- See `one_live_order`. Its default is set below.
    shelf      integer     NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);
CREATE INDEX sessions_by_start ON sessions (start_time, id) WHERE NOT deleted;

-- Narrow, since every batch of orders rewrites the row.
CREATE TABLE items (
    id             integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session_id     bigint  NOT NULL REFERENCES sessions,
    sku_id         bigint  NOT NULL CHECK (sku_id >= 0),
    price          bigint  NOT NULL CHECK (price >= 0),
    purchase_limit integer NOT NULL CHECK (purchase_limit > 0),
    sort           integer NOT NULL DEFAULT 0,
    total          integer NOT NULL DEFAULT 0,
    -- Units in live (unpaid or paid) orders.
    taken          integer NOT NULL DEFAULT 0,
    removed        boolean NOT NULL DEFAULT false,
    -- Buyers see a code derived from this and the price.
    secret_code    uuid    NOT NULL DEFAULT gen_random_uuid(),
    CONSTRAINT never_oversold CHECK (0 <= taken AND taken <= total)
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX items_by_kill_id ON items (session_id, sku_id) WHERE NOT removed;

CREATE TABLE item_details (
    item_id      integer PRIMARY KEY REFERENCES items,
    -- Typed by the merchandiser; shown over the product service's fields.
    given        jsonb NOT NULL DEFAULT '{}',
    -- The product service's last good answer.
    fetched      jsonb NOT NULL DEFAULT '{}',
    -- Why its last answer was not good.
    problem      text
);

-- Sessions made in one transaction share the first one's answer, so an import sums the items once.
CREATE FUNCTION current_shelf() RETURNS integer LANGUAGE sql STABLE
    RETURN coalesce(
        (SELECT shelf FROM sessions WHERE id = (SELECT max(id) FROM sessions) AND created_at = now()),
        (SELECT (coalesce(sum(taken), 0) / 250000)::integer FROM items));
ALTER TABLE sessions ALTER shelf SET DEFAULT current_shelf();

CREATE TYPE order_status AS ENUM ('unpaid', 'paid', 'cancelled', 'expired', 'refunded');

-- A new order costs two index entries and no foreign-key check: its item is read under the
-- session's lock, and items are never deleted.
CREATE TABLE orders (
    -- The hold's id, with the grant's place in the last 16 bits: a hold's orders are one range.
    order_sn   uuid PRIMARY KEY,
    price      bigint       NOT NULL,
    created_at timestamptz  NOT NULL,
    pay_by     timestamptz  NOT NULL,
    item_id    integer      NOT NULL,
    shelf      integer      NOT NULL,
    num        integer      NOT NULL,
    status     order_status NOT NULL DEFAULT 'unpaid',
    buyer      text COLLATE "C" NOT NULL
);
-- A session keeps the shelf it was created on, and a new shelf starts every 250,000 units. So a
-- sale writes to a small corner of the index however many orders are stored, and a buyer's
-- orders cost one probe per shelf.
CREATE UNIQUE INDEX one_live_order ON orders (shelf, buyer, item_id) WHERE status IN ('unpaid', 'paid');
CREATE INDEX closed_orders ON orders (shelf, buyer, item_id) WHERE status NOT IN ('unpaid', 'paid');

-- Each session's log, numbered from 1 with no gaps. `body` is a `common::ledger::Entry`.
CREATE TABLE entries (
    session_id bigint NOT NULL,
    seq        bigint NOT NULL,
    -- On a verdict: the hold that it decides.
    hold       uuid,
    -- On a verdict: the deadline of its orders, until expiry has dealt with them.
    due        timestamptz,
    body       jsonb  NOT NULL,
    PRIMARY KEY (session_id, seq)
);
CREATE UNIQUE INDEX one_verdict_per_hold ON entries (hold) WHERE hold IS NOT NULL;
CREATE INDEX entries_due ON entries (due) WHERE due IS NOT NULL;

-- Units in paid orders, spread over a few rows so that payments do not queue behind each other.
CREATE TABLE paid_units (
    item_id integer  NOT NULL REFERENCES items,
    stripe  smallint NOT NULL,
    units   integer  NOT NULL,
    PRIMARY KEY (item_id, stripe)
);

CREATE FUNCTION last_order_of(hold uuid) RETURNS uuid LANGUAGE sql IMMUTABLE
    RETURN (left(hold::text, 32) || 'ffff')::uuid;

-- Every shelf that has a session: look a buyer up with `shelf = ANY (shelves())`.
CREATE FUNCTION shelves() RETURNS integer[] LANGUAGE sql STABLE
    RETURN ARRAY(SELECT generate_series(0, (SELECT max(shelf) FROM sessions)));
CREATE INDEX sessions_by_shelf ON sessions (shelf);

-- seckill-svc reads order data through these views only.

CREATE VIEW order_view AS
SELECT o.order_sn, i.session_id, i.sku_id, o.item_id, o.shelf, o.buyer, o.num, o.price, o.status,
       o.created_at, o.pay_by
FROM orders o LEFT JOIN items i ON i.id = o.item_id;

CREATE VIEW stock_view AS
SELECT i.id AS item_id, i.session_id, i.total, i.taken,
       (SELECT coalesce(sum(units), 0)::integer FROM paid_units p WHERE p.item_id = i.id) AS paid
FROM items i WHERE NOT i.removed;
