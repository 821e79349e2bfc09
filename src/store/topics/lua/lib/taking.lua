-- Gathers the jobs of one take, on the terms of start/take_terms.lua.
local ids, bodies, details, spent, taken = {}, {}, {}, {}, {}
local taking = { ids = ids, bodies = bodies, details = details, looked_at = 0 }
local large_body = may_set_aside and LARGE_BODY or math.huge

-- What one call takes at most, counting a large body at a sixteenth.
local BYTE_BUDGET = 1048576
local bytes, expect_large = 0, true

function taking.out_of_budget()
  return taking.looked_at >= BATCH or bytes >= BYTE_BUDGET
end

-- Adds a job, unless its hash is gone. A ranked job has `key` in place of `topic`. Measuring costs a
-- command, so it is left out after a small body.
local function add(id, topic, key)
  local bucket = buckets .. id
  local size = expect_large and tonumber(try('HSTRLEN', bucket, 'body')) or 0
  local large = size > large_body
  local fields = call('HMGET', bucket, 'topic', large and 'topic' or 'body', 'attempts', 'expires')
  if fields[1] ~= topic or not (large or fields[2]) or fields[4] and lib.lifetimes.expire_if_past(bucket, fields[4]) then
    return false
  end
  local count = #ids + 1
  bytes = bytes + (large and size / 16 or #fields[2])
  ids[count], bodies[count], spent[#spent + 1], taken[id] = id, large and '' or fields[2], bucket, true
  expect_large = large or #fields[2] > large_body
  if fields[3] or large or key then
    local rest = call('HMGET', bucket, 'failures', 'error', 'options')
    local attempts, failures = lib.records.attempts(fields[3]) + 1, lib.records.attempts(rest[1])
    details[#details + 1] = { count, attempts, failures, rest[2] or '', large and set_aside(bucket, count) or '', rest[3] or '', key = key }
  end
  return true
end
taking.add = add

-- Takes from the ready list until there are `limit` jobs in all, and with `horizon` only those that
-- fell due before it. Returns when the first job that it left for that reason fell due.
function taking.drain(topic, limit, horizon)
  local list, later = ready_lists .. topic, nil
  while #ids < limit and not later and not taking.out_of_budget() do
    local line = call('LRANGE', list, string.format('-%d', math.min(limit - #ids, BATCH - taking.looked_at)), '-1')
    local position = #line
    if position == 0 then
      return nil
    end
    -- An id that is in the pool too was pushed again, for later.
    local postponed = redis.REDIS_VERSION_NUM and call('ZMSCORE', pool, unpack(line))
    while position > 0 and bytes < BYTE_BUDGET do
      local id = line[position]
      local due = horizon and tonumber(try('HGET', buckets .. id, 'due'))
      if due and due >= horizon then
        later = due
        break
      end
      local is_postponed = postponed and postponed[position] or not postponed and call('ZSCORE', pool, id)
      if is_postponed or taken[id] or not add(id, topic) then
        lib.lifetimes.count_skipped(topic, id)
      end
      position = position - 1
    end
    taking.looked_at = taking.looked_at + #line - position
    call('LTRIM', list, '0', string.format('%d', position - #line - 1))
  end
  return later
end

-- Ends the taking from one topic, whose jobs start at `first`.
function taking.close(topic, first, capped)
  call('DEL', unpack(spent))
  spent = {}
  if lease > 0 then
    lib.holds.begin(taking, first, topic, capped)
  else
    add_to_total('done:' .. topic, #ids - first + 1)
  end
  for _, detail in ipairs(details) do
    -- A table with a named field would be sent as a map.
    detail.key = nil
  end
end

return taking
