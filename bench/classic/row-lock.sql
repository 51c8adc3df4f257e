\set buyer random(1, 1000000000000000000)
BEGIN;
SELECT remaining FROM stock WHERE item = 1 FOR UPDATE \gset
\if :remaining > 0
UPDATE stock SET remaining = remaining - 1 WHERE item = 1;
INSERT INTO orders (item, buyer) VALUES (1, :buyer);
\endif
COMMIT;
