\set buyer random(1, 1000000000000000000)
WITH taken AS (
    UPDATE stock SET remaining = remaining - 1 WHERE item = 1 AND remaining > 0 RETURNING item
)
INSERT INTO orders (item, buyer) SELECT item, :buyer FROM taken;
