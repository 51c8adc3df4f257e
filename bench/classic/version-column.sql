-- An attempt that finds the version changed makes no order, and is not counted as a win.
\set buyer random(1, 1000000000000000000)
SELECT version FROM stock WHERE item = 1 \gset
WITH taken AS (
    UPDATE stock SET remaining = remaining - 1, version = version + 1
    WHERE item = 1 AND remaining > 0 AND version = :version RETURNING item
)
INSERT INTO orders (item, buyer) SELECT item, :buyer FROM taken;
