#!lua
-- Grant: sets units aside for a batch of buyers, first come first served, and records the grants
-- as one hold. It reads and decides first, and writes last, since Redis undoes no failed script.
--
-- KEYS  the session's keys (see keys.rs), then this call's own key
-- ARGV  hold id, deadline, message, values (20 bytes an ask), marks (8 bytes an ask), the lapses
--       that bar a buyer (0: none do), then each ask's placeholder field. An ask for 0 units only
--       looks for the placeholder.
-- Reply {'closed'}  not uploaded, still catching up, or past the deadline: nothing was done
--       {'again'}   this call has run before
--       {outcomes, detail...}, with one letter an ask, and a detail for each b and f:
--         g granted   b bought already (the placeholder)   h an earlier grant awaits its verdict
--         f too few units (how many are left)   n nothing found   u item not known yet
--         l too many of the buyer's orders have lapsed
local state, stock, buyers, holds, hold_times, _, winners, lapses, call = unpack(KEYS)
local hold, deadline, message, values, marks = unpack(ARGV, 1, 5)
local lapse_limit = tonumber(ARGV[6])
local FIRST, sub = 7, string.sub
local count = #ARGV - FIRST + 1

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local cursor, floor = unpack(redis.call('HMGET', state, 'cursor', 'floor'))
if not cursor or tonumber(cursor) < tonumber(floor) or now > tonumber(deadline) then
  return { 'closed' }
end
-- The key outlives the deadline, so a copy of this call can never run.
if not redis.call('SET', call, 1, 'NX', 'PX', deadline - now + 1000) then return { 'again' } end

local existing = redis.call('HMGET', buyers, unpack(ARGV, FIRST))
local lapsed = {}
if lapse_limit > 0 and redis.call('EXISTS', lapses) == 1 then
  lapsed = redis.call('HMGET', lapses, unpack(ARGV, FIRST))
end
local items, left = {}, {}
for i = FIRST, #ARGV do
  local item = sub(ARGV[i], 1, 4)
  if not left[item] then items[#items + 1], left[item] = item, true end
end
for i, units in ipairs(redis.call('HMGET', stock, unpack(items))) do left[items[i]] = tonumber(units) end

local reply, outcomes = { '' }, {}
local taken, placed, writes, written = {}, {}, {}, 0
for i = 1, count do
  local field, found = ARGV[FIRST + i - 1], existing[i]
  if placed[field] then
    outcomes[i] = 'h'
  elseif found then
    if redis.call('HEXISTS', holds, sub(found, 1, 14) .. '\0\0') == 1 then
      outcomes[i] = 'h'
    else
      outcomes[i], reply[#reply + 1] = 'b', found
    end
  else
    local item, num = sub(field, 1, 4), struct.unpack('>i4', values, i * 20 - 3)
    local units = left[item]
    if num == 0 then
      outcomes[i] = 'n'
    elseif lapsed[i] and tonumber(lapsed[i]) >= lapse_limit then
      outcomes[i] = 'l'
    elseif not units then
      outcomes[i] = 'u'
    elseif units < num then
      outcomes[i], reply[#reply + 1] = 'f', units
    else
      outcomes[i], placed[field] = 'g', true
      left[item], taken[item] = units - num, true
      writes[written + 1], writes[written + 2] = field, sub(values, i * 20 - 19, i * 20)
      written = written + 2
    end
  end
end
reply[1] = table.concat(outcomes)
if written == 0 then return reply end

local granted = written / 2
if granted < count then
  local kept = {}
  for i = 1, count do
    if outcomes[i] == 'g' then kept[#kept + 1] = sub(marks, i * 8 - 7, i * 8) end
  end
  marks = table.concat(kept)
end
local semaphores = {}
for item in pairs(taken) do
  semaphores[#semaphores + 1] = item
  semaphores[#semaphores + 1] = string.format('%d', left[item])
end
redis.call('HSET', stock, unpack(semaphores))
redis.call('HSET', buyers, unpack(writes))
redis.call('HSET', holds, hold, reply[1] .. ' ' .. message)
redis.call('ZADD', hold_times, now, hold)
redis.call('RPUSH', winners, hold .. marks)
redis.call('HINCRBY', state, 'marks', granted)
redis.call('HSET', state, 'stamp', hold)
return reply
