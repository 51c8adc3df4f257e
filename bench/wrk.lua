-- wrk's side of the benchmark: each request takes the next path and the next buyer's token.
--   wrk -t1 -s wrk.lua URL -- TOKEN_FILE PATH...
-- The tokens are of one length, one a line. An empty TOKEN_FILE argument sends none.
local ffi = require "ffi"
ffi.cdef [[
void *fopen(const char *path, const char *mode);
size_t fread(void *to, size_t size, size_t count, void *file);
int fgetc(void *file);
]]

local requests, slots, turn = {}, {}, 0
local tokens, token_length

-- The token is written into the request in place: making a Lua string for each request would cost
-- wrk more than a refusal costs the server.
local function next_request()
  turn = turn % #requests + 1
  ffi.C.fread(slots[turn], token_length, 1, tokens)
  ffi.C.fgetc(tokens)
  return requests[turn]
end

function init(args)
  if args[1] == "" then
    wrk.path = args[2]
    return
  end
  token_length = #io.lines(args[1])()
  tokens = ffi.C.fopen(args[1], "rb")
  for i = 2, #args do
    local head = "GET " .. args[i] .. " HTTP/1.1\r\nHost: " .. wrk.host .. "\r\nAuthorization: Bearer "
    requests[i - 1] = head .. ("x"):rep(token_length) .. "\r\n\r\n"
    slots[i - 1] = ffi.cast("char *", requests[i - 1]) + #head
  end
  request = next_request
end

function done(summary, latency)
  local errors = summary.errors
  print(('{"replies":%d,"refused":%d,"errors":%d,"seconds":%f,"p50_ms":%f,"p99_ms":%f}'):format(
    summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
