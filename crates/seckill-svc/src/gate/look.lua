#!lua flags=allow-oom
-- Look: one consistent reading of a session's gate. It writes nothing, but lacks the `no-writes`
-- flag on purpose: a master that has become a replica refuses it, and so is found out.
--
-- KEYS  the session's keys (see keys.rs)
-- ARGV  the stamp that the caller last saw
-- Reply nil if the session is not uploaded, else {now, revision, cursor, floor, stamp, marks,
--       time of the oldest hold or nil, the stock hash or nil if the stamp is the same}
local state, stock, _, _, hold_times = unpack(KEYS)

local revision, cursor, floor, stamp, marks =
  unpack(redis.call('HMGET', state, 'revision', 'cursor', 'floor', 'stamp', 'marks'))
if not revision then return false end

local clock = redis.call('TIME')
return {
  clock[1] * 1000 + math.floor(clock[2] / 1000),
  revision, cursor, floor, stamp, marks,
  tonumber(redis.call('ZRANGE', hold_times, 0, 0, 'WITHSCORES')[2]) or false,
  stamp ~= ARGV[1] and redis.call('HGETALL', stock),
}
