#!lua
-- Upload: stores a session's definition, unless the same or a newer one is there. It never touches
-- stock. A new gate starts at the beginning of the log, and grants nothing until it has reached
-- the floor.
--
-- KEYS  the session's keys (see keys.rs)
-- ARGV  revision, definition, floor (the head of the log just now), stamp
local state = KEYS[1]
local revision, definition, floor, stamp = unpack(ARGV)

local stored = redis.call('HGET', state, 'revision')
if not stored then
  -- Whatever outlived the state would count twice in the replay.
  redis.call('UNLINK', unpack(KEYS))
  redis.call('HSET', state, 'cursor', 0, 'floor', floor, 'stamp', stamp, 'marks', 0)
end
if not stored or tonumber(stored) < tonumber(revision) then
  redis.call('HSET', state, 'revision', revision, 'definition', definition)
end
