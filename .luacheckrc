std = "lua51"
max_line_length = 120

-- Scripts that run inside Redis.
files["crates"] = { read_globals = { "redis", "cjson", "cmsgpack", "struct", "bit", "KEYS", "ARGV" } }

-- Scripts for wrk, which calls the globals they define, and for nginx.
stds.wrk = { globals = { "wrk", "setup", "init", "delay", "request", "response", "done" } }
for _, folder in ipairs({ "bench", "examples", "load", "scripts" }) do
  files[folder] = { std = "ngx_lua+wrk" }
end
