#!lua
-- Traffic: keeps one instance's counts of one second, and drops the oldest beyond a bound.
--
-- KEYS  the session's samples: a sorted set, by time
-- ARGV  time, sample, most samples, seconds to keep them after the last one
-- Reply nothing
local samples, time, sample, most, lifetime = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]

redis.call('ZADD', samples, time, sample)
redis.call('ZREMRANGEBYRANK', samples, 0, -1 - tonumber(most))
redis.call('EXPIRE', samples, lifetime)
