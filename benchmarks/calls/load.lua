-- A wrk script that spreads calls over tenants and checks every reply.
-- Arguments: path, transport, tool, access, tenants (as first-last), token prefix, run id.
local threads = {}
local actor = '{"id":"u_42","name":"Sample person","role":"manager","department":"warehouse"}'
local actor_header =
  "eyJpZCI6InVfNDIiLCJuYW1lIjoiU2FtcGxlIHBlcnNvbiIsInJvbGUiOiJtYW5hZ2VyIiwiZGVwYXJ0bWVudCI6IndhcmVob3VzZSJ9"

function setup(thread) table.insert(threads, thread) end

function init(args)
  path, transport, tool, access, tenants, prefix, run = unpack(args)
  first, last = tenants:match("(%d+)-(%d+)")
  sent, good, refused, bad, example = 0, 0, 0, 0, ""
  math.randomseed(1)
end

function request()
  sent = sent + 1
  local tenant, key = math.random(first, last), run .. "-" .. sent
  local headers = {
    ["Authorization"] = "Bearer " .. prefix .. tenant,
    ["Content-Type"] = "application/json",
    ["Accept"] = "application/json, text/event-stream",
  }
  local arguments, meta, body = '{"limit":20}', "", nil
  if access == "write" then
    arguments = '{"sku":"SKU-' .. math.random(10) .. '","delta":1,"reason":"Counted again"}'
    meta = ',"orgrelay/idempotency_key":"' .. key .. '","orgrelay/approval_id":"apr-' .. key .. '"'
  end
  if transport == "rest" then
    headers["X-OrgRelay-Actor"] = actor_header
    if access == "write" then
      headers["Idempotency-Key"], headers["X-OrgRelay-Approval-Id"] = key, "apr-" .. key
    end
    body = '{"arguments":' .. arguments .. "}"
  else
    headers["MCP-Protocol-Version"] = "2025-06-18"
    body = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"' .. tool
      .. '","arguments":' .. arguments .. ',"_meta":{"orgrelay/actor":' .. actor .. meta .. "}}}"
  end
  return wrk.format("POST", (path:gsub("TENANT", tenant)), headers, body)
end

function response(status, headers, body)
  local is_right = body:find('"on_hand":', 1, true)
  if access == "read" then is_right = select(2, body:gsub('"order_no":', "")) == 20 end
  if status == 200 and is_right then good = good + 1
  elseif status == 429 then refused = refused + 1
  else bad, example = bad + 1, status .. " " .. body:sub(1, 300) end
end

function done(summary, latency)
  local thread, errors = threads[1], summary.errors
  print("EXAMPLE " .. thread:get("example"):gsub("\n", " "))
  print(string.format("%d %d %d %f", thread:get("good"), thread:get("refused"),
    thread:get("bad") + errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6))
end
