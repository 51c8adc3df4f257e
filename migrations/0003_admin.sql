-- What the admin API keeps beside the ledger.

ALTER TABLE sessions
    -- Counts people's edits, for If-Match. `revision` also rises when product details arrive.
    ADD version    bigint NOT NULL DEFAULT 1,
    -- A digest of the rows that the session was imported from.
    ADD import_key bytea;
CREATE UNIQUE INDEX imported_once ON sessions (import_key) WHERE import_key IS NOT NULL AND NOT deleted;

-- The session's version at the item's last edit.
ALTER TABLE item_details ADD version bigint NOT NULL DEFAULT 1;

CREATE TABLE history (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    who        text        NOT NULL,
    action     text        NOT NULL,
    session_id bigint,
    sku_id     bigint,
    -- {"field": {"from": ..., "to": ...}}, in the API's own spelling.
    changes    jsonb       NOT NULL
);
CREATE INDEX history_of_session ON history (session_id, id);
CREATE INDEX history_of_item ON history (session_id, sku_id, id) WHERE sku_id IS NOT NULL;

CREATE INDEX items_as_listed ON items (session_id, sort, sku_id) WHERE NOT removed;

-- A new order is unpaid, so it costs no entry here.
CREATE INDEX orders_by_status ON orders (status, order_sn) WHERE status <> 'unpaid';
