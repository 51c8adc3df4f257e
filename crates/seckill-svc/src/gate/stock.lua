#!lua flags=no-writes
-- Stock: the semaphores of some items, for people to look at.
--
-- KEYS  the session's keys (see keys.rs)
-- ARGV  the items' fields
-- Reply nil if the session is not uploaded or is catching up, else each item's units or nil
local state, stock = unpack(KEYS)

local cursor, floor = unpack(redis.call('HMGET', state, 'cursor', 'floor'))
if not cursor or tonumber(cursor) < tonumber(floor) then return false end
return redis.call('HMGET', stock, unpack(ARGV))
