#!lua flags=allow-oom
-- Lock: takes, renews or releases a lock that has an owner and a lease.
--
-- KEYS  the lock
-- ARGV  owner, lease in milliseconds (0 releases)
-- Reply 1, or 0 if another owner has it
local lock, owner, lease = KEYS[1], ARGV[1], ARGV[2]

local holder = redis.call('GET', lock)
if holder and holder ~= owner then return 0 end
if lease == '0' then
  redis.call('DEL', lock)
else
  redis.call('SET', lock, owner, 'PX', lease)
end
return 1
