-- What the audit needs besides the ledger itself.

-- The grace that order-svc runs with, by which an unpaid order is overdue or not.
ALTER TABLE shop ADD pay_grace interval NOT NULL DEFAULT '30 seconds';

-- The terms that an item had before an edit: its earlier orders were right to follow them.
CREATE TABLE past_terms (
    item_id        integer NOT NULL REFERENCES items,
    price          bigint  NOT NULL,
    purchase_limit integer NOT NULL,
    PRIMARY KEY (item_id, price, purchase_limit)
);

CREATE FUNCTION keep_past_terms() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO past_terms VALUES (OLD.id, OLD.price, OLD.purchase_limit) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER keep_past_terms AFTER UPDATE OF price, purchase_limit ON items FOR EACH ROW
    WHEN (OLD.price <> NEW.price OR OLD.purchase_limit <> NEW.purchase_limit)
    EXECUTE FUNCTION keep_past_terms();

-- `order_view`, for reading by shelf: live and closed orders have an index each.
CREATE VIEW shelf_view AS
SELECT * FROM order_view WHERE status IN ('unpaid', 'paid')
UNION ALL
SELECT * FROM order_view WHERE status NOT IN ('unpaid', 'paid');

-- How many orders each entry made and closed.
CREATE VIEW entry_view AS
SELECT session_id, seq,
       coalesce((body -> 'verdict' ->> 'accepted')::integer, 0) AS made,
       coalesce(jsonb_array_length(body -> 'closed'), 0) AS closed
FROM entries;
