#!lua flags=allow-oom
-- Inspect: one consistent reading of all that the audit compares with the ledger, bar the
-- placeholders. It writes nothing; see look.lua for its flags.
--
-- KEYS  the session's keys (see keys.rs)
-- ARGV  the most holds to read, the most bytes of them
-- Reply nil if the session is not uploaded, else {cursor, number of placeholders, milliseconds that
--       the oldest hold has waited, number of holds without a time, the stock hash, the displaced
--       holds, every hold or nil if they are too many}
local state, stock, buyers, holds, hold_times, displaced = unpack(KEYS)
local most_holds, most_bytes = tonumber(ARGV[1]), tonumber(ARGV[2])

local cursor = redis.call('HGET', state, 'cursor')
if not cursor then return false end

local count = redis.call('HLEN', holds)
local function all_holds()
  if count > most_holds then return false end
  local bytes = 0
  for _, hold in ipairs(redis.call('HKEYS', holds)) do
    bytes = bytes + redis.call('HSTRLEN', holds, hold)
  end
  return bytes <= most_bytes and redis.call('HVALS', holds)
end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local oldest = redis.call('ZRANGE', hold_times, 0, 0, 'WITHSCORES')[2] or now
return {
  cursor,
  redis.call('HLEN', buyers),
  math.max(0, now - oldest),
  math.max(0, count - redis.call('ZCARD', hold_times)),
  redis.call('HGETALL', stock),
  redis.call('SMEMBERS', displaced),
  all_holds(),
}
