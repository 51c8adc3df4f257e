-- A shop's first flash sale: one row of stock, and an order per buyer.
CREATE TABLE stock (item integer PRIMARY KEY, remaining integer NOT NULL, version integer NOT NULL);
CREATE TABLE orders (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item  integer NOT NULL,
    buyer bigint  NOT NULL,
    UNIQUE (item, buyer)
);
INSERT INTO stock VALUES (1, 100000000, 0);
