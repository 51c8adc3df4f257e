-- Fair sales: bans, and the lines of lotteries and waiting rooms.

-- A lifted ban stays as one that has ended, so that every instance hears of it.
CREATE TABLE bans (
    buyer     text COLLATE "C" PRIMARY KEY,
    since     timestamptz NOT NULL DEFAULT now(),
    until     timestamptz NOT NULL,
    automatic boolean     NOT NULL,
    note      text,
    -- From `next_ban_change()`. Instances read the rows above the highest they have seen.
    change    bigint      NOT NULL
);
CREATE INDEX bans_by_change ON bans (change);
CREATE INDEX bans_by_end ON bans (until);

CREATE TABLE ban_changes (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    head     bigint NOT NULL DEFAULT 0
);
INSERT INTO ban_changes DEFAULT VALUES;

-- Unlike a sequence, the row's lock makes changes commit in the order of their numbers. Whoever
-- holds it also clears out the bans that ended long ago.
CREATE FUNCTION next_ban_change() RETURNS bigint LANGUAGE sql
BEGIN ATOMIC
    UPDATE ban_changes SET head = head + 1;
    DELETE FROM bans WHERE until < now() - interval '1 day';
    SELECT head FROM ban_changes;
END;

-- When a session first takes calls from buyers: a lottery does so before its start.
CREATE FUNCTION opens_at(start_time timestamptz, rules jsonb) RETURNS timestamptz LANGUAGE sql IMMUTABLE
    RETURN least(start_time, to_timestamp((rules ->> 'reserveStart')::float8 / 1000));
CREATE INDEX sessions_in_play ON sessions (opens_at(start_time, rules)) WHERE NOT deleted AND NOT retired;

-- One for each item of a lottery or a waiting room. Whatever changes a line, its entrants or its
-- turns first locks this row. Places count from 0, in the order in which buyers get turns.
CREATE TABLE lines (
    item_id    integer PRIMARY KEY REFERENCES items,
    -- Decides the order. A lottery publishes it after the draw.
    seed       bytea   NOT NULL,
    -- Makes entries anonymous, and is never published.
    salt       bytea   NOT NULL,
    -- Numbers given out so far.
    size       integer NOT NULL DEFAULT 0,
    -- How many numbers were shuffled, at the draw or at a waiting room's start; NULL until then.
    shuffled   integer,
    drawn_at   timestamptz,
    entries_hash bytea,
    -- The places below this have had a turn.
    called     integer NOT NULL DEFAULT 0,
    -- The turns below this are over, and no units are kept for them.
    open_from  integer NOT NULL DEFAULT 0 CHECK (open_from <= called),
    -- Open turns count from here at the earliest: the last moment when the session was stopped.
    resumed_at timestamptz NOT NULL DEFAULT 'epoch',
    -- A waiting room's leaky bucket: the admissions due up to this moment have been made.
    flowed_to  timestamptz NOT NULL DEFAULT 'epoch',
    -- No instance need look for turns to give before this.
    rest_until timestamptz NOT NULL DEFAULT 'epoch'
) WITH (fillfactor = 50);

CREATE TABLE entrants (
    item_id integer NOT NULL,
    -- In order of arrival, from 0.
    number  integer NOT NULL,
    buyer   text COLLATE "C" NOT NULL,
    PRIMARY KEY (item_id, buyer)
);
CREATE UNIQUE INDEX entrants_by_number ON entrants (item_id, number);

-- A lottery's result. Pages make a million entries a thousand rows, and so a quick draw.
CREATE TABLE draw_pages (
    item_id     integer NOT NULL,
    first_place integer NOT NULL,
    -- The lot of the first entry: it leads from any entry to its page.
    first_lot   bytea   NOT NULL,
    -- The entrants' numbers, and their 16-byte entries, in the order of the draw.
    numbers     integer[] NOT NULL,
    entries     bytea   NOT NULL,
    PRIMARY KEY (item_id, first_place)
);
CREATE INDEX draw_pages_by_lot ON draw_pages (item_id, first_lot);
ALTER TABLE draw_pages ALTER numbers SET STORAGE EXTERNAL, ALTER entries SET STORAGE EXTERNAL;

CREATE TABLE turns (
    item_id   integer     NOT NULL,
    place     integer     NOT NULL,
    called_at timestamptz NOT NULL,
    buyer     text COLLATE "C" NOT NULL,
    PRIMARY KEY (item_id, place)
);

-- The keys that sign a waiting room's tickets and passes.
CREATE TABLE pass_keys (
    signs_from timestamptz PRIMARY KEY,
    secret     bytea NOT NULL
);
