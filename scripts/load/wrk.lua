-- Buys once with each token on standard input, and tallies the replies by reason.
--   seckill token --count 100000000 | wrk -s wrk.lua URL
-- KILL_ID picks the item (default: the first on sale), and KEY gives its code if it is not listed.
-- luacheck: globals path tally

local function setting(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

local function fail(message)
  io.stderr:write(message, "\n")
  os.exit(1)
end

local function find_item()
  local wanted = setting("KILL_ID")
  if setting("KEY") then return wanted, setting("KEY") end
  local url = wrk.scheme .. "://" .. wrk.host .. (wrk.port and ":" .. wrk.port or "") .. "/currentSeckillSkus"
  local session, sku = (wanted or ""):match("^(%d+)[-_](%d+)$")
  if wanted and not session then fail("KILL_ID must look like 1-47") end
  local query = wanted and "?sessionId=" .. session .. "&skuIds=" .. sku or ""
  local listing = io.popen("curl --silent --show-error --globoff '" .. url .. query .. "'"):read("*a")
  return listing:match('"killId":"([%d-]+)".-"randomCode":"(%x+)"')
end

local threads = {}

function setup(thread)
  if not path then
    local kill_id, key = find_item()
    if not kill_id then fail("the item is not on sale") end
    path = "/kill?killId=" .. kill_id .. "&key=" .. key
  end
  thread:set("path", path)
  table.insert(threads, thread)
end

tally = {}

function request()
  local token = io.read() or fail("standard input has run out of tokens")
  return wrk.format("POST", path, { Authorization = "Bearer " .. token }, "")
end

function response(status, _, body)
  local reason = body:match('"reason":"([%w_]+)"') or "http_" .. status
  tally[reason] = (tally[reason] or 0) + 1
end

function done()
  local total, reasons = {}, {}
  for _, thread in ipairs(threads) do
    for reason, count in pairs(thread:get("tally")) do
      if not total[reason] then table.insert(reasons, reason) end
      total[reason] = (total[reason] or 0) + count
    end
  end
  table.sort(reasons)
  for _, reason in ipairs(reasons) do
    print(("%-16s%10d"):format(reason, total[reason]))
  end
end
