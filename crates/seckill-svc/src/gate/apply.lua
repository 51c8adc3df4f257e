#!lua flags=allow-oom
-- Apply: brings one page of the ledger's log into the gate and moves the cursor past it. The page
-- must start exactly at the cursor, so no entry counts twice or is skipped, whoever calls.
--
-- KEYS  the session's keys (see keys.rs)
-- ARGV  from, to, stamp, marks of the accepted orders, then steps. A step is: kind, hold id,
--       count, and that many pairs.
--         reject  (field, value)  if the hold is here: returns the units, drops the placeholder
--         settle  no pairs        ends a hold whose other grants are all orders now
--         accept  (field, value)  the same for a hold that may be lost: takes what is missing
--         close   (field, value)  returns the units, drops the placeholder, counts the lapse
--         total   (item, change)  moves the semaphore
-- Reply 'done'
--       'moved'   the cursor is elsewhere; nothing was done
--       'orders'  a hold to settle is lost or displaced; nothing was done. Send `accept` instead.
local state, stock, buyers, holds, hold_times, displaced, winners, lapses = unpack(KEYS)
local from, to, stamp, marks = unpack(ARGV, 1, 4)
local sub = string.sub

if redis.call('HGET', state, 'cursor') ~= from then return 'moved' end

local steps, at = {}, 5
while at <= #ARGV do
  local kind, hold, last = ARGV[at], ARGV[at + 1], at + 2 + 2 * ARGV[at + 2]
  if kind == 'settle'
    and (redis.call('HEXISTS', holds, hold) == 0 or redis.call('SISMEMBER', displaced, hold) == 1)
  then
    return 'orders'
  end
  steps[#steps + 1] = { kind, hold, at + 3, last }
  at = last + 1
end

local changes = {}
local function change(item, by)
  changes[item] = (changes[item] or 0) + by
end

local function units(value)
  return (struct.unpack('>i4', value, 17))
end

local function release(field, value)
  change(sub(field, 1, 4), units(value))
  if redis.call('HGET', buyers, field) == value then redis.call('HDEL', buyers, field) end
end

-- The ledger's order always gets the placeholder. A hold that had it can no longer just settle.
local function point(field, value)
  if redis.call('HSETNX', buyers, field, value) == 1 then return end
  local other = redis.call('HGET', buyers, field)
  if other == value then return end
  local other_hold = sub(other, 1, 14) .. '\0\0'
  if redis.call('HEXISTS', holds, other_hold) == 1 then redis.call('SADD', displaced, other_hold) end
  redis.call('HSET', buyers, field, value)
end

for _, step in ipairs(steps) do
  local kind, hold, first, last = unpack(step)
  if kind == 'total' then
    for i = first, last, 2 do change(ARGV[i], ARGV[i + 1]) end
  elseif kind == 'close' or kind == 'reject' then
    if kind == 'close' or redis.call('HEXISTS', holds, hold) == 1 then
      for i = first, last, 2 do release(ARGV[i], ARGV[i + 1]) end
    end
    if kind == 'close' then
      for i = first, last, 2 do redis.call('HINCRBY', lapses, ARGV[i], 1) end
    end
  else
    local held = redis.call('HDEL', holds, hold) == 1
    if held then
      redis.call('ZREM', hold_times, hold)
      redis.call('SREM', displaced, hold)
    end
    for i = first, last, 2 do
      point(ARGV[i], ARGV[i + 1])
      if not held then change(sub(ARGV[i], 1, 4), -units(ARGV[i + 1])) end
    end
  end
end

for item, by in pairs(changes) do redis.call('HINCRBY', stock, item, string.format('%d', by)) end
if marks ~= '' then
  redis.call('RPUSH', winners, stamp .. marks)
  redis.call('HINCRBY', state, 'marks', #marks / 8)
end
if next(changes) or marks ~= '' then redis.call('HSET', state, 'stamp', stamp) end
redis.call('HSET', state, 'cursor', to)
return 'done'
