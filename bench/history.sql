-- Past sales of 250,000 paid orders each (the last may be smaller), $1 orders in all.
WITH past AS (
    INSERT INTO sessions (name, start_time, end_time, retired, shelf)
    SELECT 'Past sale', now() - interval '30 days', now() - interval '29 days', true, shelf
    FROM generate_series(0, ($1 - 1) / 250000) AS shelf
    RETURNING id, shelf, least(250000, $1 - shelf * 250000) AS units
), item AS (
    INSERT INTO items (session_id, sku_id, price, purchase_limit, total, taken)
    SELECT id, 1, 990, 1, units, units FROM past
    RETURNING id, session_id
)
INSERT INTO orders (order_sn, price, created_at, pay_by, item_id, shelf, num, status, buyer)
SELECT lpad(to_hex(number), 32, '0')::uuid, 990, now() - interval '30 days', now() - interval '30 days',
       item.id, past.shelf, 1, 'paid', lpad((number * 6180339887 % 10000000000)::text, 10, '0')
FROM past JOIN item ON item.session_id = past.id,
     generate_series(past.shelf * 250000::bigint, past.shelf * 250000 + past.units - 1) AS number
