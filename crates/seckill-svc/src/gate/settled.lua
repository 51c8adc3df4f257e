#!lua flags=allow-oom
-- Settled: one page of the placeholders that belong to no hold. Each of them must be an order that
-- was live at the cursor. It writes nothing; see look.lua for its flags.
--
-- KEYS  the session's keys (see keys.rs)
-- ARGV  the place in the scan (0 at first), the size of a page
-- Reply nil if the session is not uploaded, else {cursor, the next place (0 at the end), pairs of
--       field and value}
local state, _, buyers, holds = unpack(KEYS)

local cursor = redis.call('HGET', state, 'cursor')
if not cursor then return false end

local place, page = unpack(redis.call('HSCAN', buyers, ARGV[1], 'COUNT', ARGV[2]))
if redis.call('EXISTS', holds) == 0 then return { cursor, place, page } end

local settled = {}
for i = 1, #page, 2 do
  if redis.call('HEXISTS', holds, string.sub(page[i + 1], 1, 14) .. '\0\0') == 0 then
    settled[#settled + 1] = page[i]
    settled[#settled + 1] = page[i + 1]
  end
end
return { cursor, place, settled }
