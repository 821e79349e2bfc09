-- Hands out due jobs, first settling finished ones so that a worker needs one round trip a job.
-- Arguments: whether large bodies may be set aside (1 or 0); the most jobs to take;
--   the lease in seconds, or 0 to hand them over for good;
--   whether the caller was idle (1 or 0); whether it will wait if nothing is due; a count and
--   that many topics, the most urgent first; then those of lib/settle.lua.
-- Result: {ids, bodies, {position, count} for each topic that gave some, details, whether to call again at once,
--   seconds to sleep or false}. Only a job that ran before or has a large body has a detail:
--   {its position, attempts, failures, last error, key of a hash with the body}.

-- Lua hashes every byte of a string, so the caller fetches larger bodies itself.
local LARGE_BODY = next_arg() == '1' and 16384 or math.huge
-- What one call takes at most, counting a large body at a sixteenth.
local BYTE_BUDGET = 1048576

local wanted, lease = tonumber(next_arg()), tonumber(next_arg())
local was_idle, will_wait = next_arg() == '1', next_arg() == '1'
local topics = next_args(tonumber(next_arg()))

local ids, bodies, details, per_topic, taken = {}, {}, {}, {}, {}
local count, looked_at, bytes, expect_large, foreign_key = 0, 0, 0, true, nil

-- Keeps a large body out of Lua by moving its hash aside. A popped one stays as long as its
-- receipt, or until the session's next one takes its key.
local function set_aside(bucket)
  local key = prefix .. 'body:' .. session .. (lease > 0 and serial or '') .. ':' .. count
  call('RENAME', bucket, key)
  call('HDEL', key, 'expires')
  if lease > 0 then
    call('PERSIST', key)
  else
    call('EXPIRE', key, RECEIPT_SECONDS)
  end
  return key
end

-- Adds a job to the result, unless its hash is gone. Measuring costs a command, so it is left out
-- after a small body.
local function take_job(id, bucket, topic)
  local size = expect_large and tonumber(try('HSTRLEN', bucket, 'body')) or 0
  local large = size > LARGE_BODY
  local fields = try('HMGET', bucket, 'topic', large and 'topic' or 'body', 'attempts', 'expires')
  if fields[1] ~= topic or not fields[2] or expire_if_past(bucket, fields[4]) then
    return false
  end
  count, bytes = count + 1, bytes + (large and size / 16 or #fields[2])
  ids[count], bodies[count], taken[id] = id, large and '' or fields[2], true
  expect_large = large or #fields[2] > LARGE_BODY
  if fields[3] or large then
    local history = call('HMGET', bucket, 'failures', 'error')
    local attempts, failures = (tonumber(fields[3]) or 0) + 1, tonumber(history[1]) or 0
    details[#details + 1] = { count, attempts, failures, history[2] or '', large and set_aside(bucket) or '' }
  end
  return true
end

-- Redis keeps up to 512 short fields as a list, which it searches for each. One long value ends that.
local function fill(hash, fields)
  if #fields < 64 then
    return call('HSET', hash, unpack(fields))
  end
  call('HSET', hash, '', string.rep('-', 256), unpack(fields))
  call('HDEL', hash, '')
end

local function hold_from(first, topic)
  -- An original client can push an id that is still held. The newer job replaces that one.
  for i, older in ipairs(call('HMGET', holds, unpack(ids, first))) do
    if older then
      drop_hold(ids[first + i - 1], older)
    end
  end
  commit_ended_holds()

  local token, deadline = session .. serial, milliseconds(now + lease)
  local new_holds, held_bodies, deadlines, first_run = {}, {}, {}, cmsgpack.pack(token, topic, 1, 0)
  for i = first, count do
    local n, id = 2 * (i - first), ids[i]
    new_holds[n + 1], held_bodies[n + 1], deadlines[n + 1] = id, id, deadline
    new_holds[n + 2], held_bodies[n + 2], deadlines[n + 2] = first_run, bodies[i], id
  end
  for _, detail in ipairs(details) do
    if detail[1] >= first then
      local body_key = detail[5] ~= '' and detail[5] or nil
      new_holds[2 * (detail[1] - first) + 2] = cmsgpack.pack(token, topic, detail[2], detail[3], body_key)
    end
  end
  fill(holds, new_holds)
  fill(prefix .. 'held_bodies', held_bodies)
  call('ZADD', leases, unpack(deadlines))
  reserved_changes[topic] = (reserved_changes[topic] or 0) + count - first + 1
end

local function pool_scores(members)
  -- The constant came with Redis 7, and ZMSCORE just before.
  if redis.REDIS_VERSION_NUM then
    return call('ZMSCORE', pool, unpack(members))
  end
  local scores = {}
  for i, member in ipairs(members) do
    scores[i] = call('ZSCORE', pool, member)
  end
  return scores
end

local function out_of_budget()
  return looked_at >= BATCH or bytes >= BYTE_BUDGET
end

local function drain(topic)
  local list = ready_lists .. topic
  while count < wanted and not out_of_budget() do
    local line = try('LRANGE', list, string.format('-%d', math.min(wanted - count, BATCH - looked_at)), '-1')
    local length = #line
    if length == 0 then
      foreign_key = line.err and line.err .. ': ' .. list or foreign_key
      return
    end
    -- An id that is in the pool too was pushed again, for later.
    local postponed, first, position, spent = pool_scores(line), count + 1, length, {}
    while position > 0 and bytes < BYTE_BUDGET do
      local id = line[position]
      local bucket = buckets .. id
      if not postponed[position] and not taken[id] and take_job(id, bucket, topic) then
        spent[count - first + 1] = bucket
      else
        count_skipped(topic, id)
      end
      position = position - 1
    end
    looked_at = looked_at + length - position
    call('LTRIM', list, '0', string.format('%d', position - length - 1))
    if spent[1] then
      if lease > 0 then
        hold_from(first, topic)
      end
      call('DEL', unpack(spent))
    end
  end
end

-- The first topic from `first` to `last` that has a ready list, found by halving.
local lists
local function first_with_jobs(first, last)
  if not lists then
    lists = {}
    for i, topic in ipairs(topics) do
      lists[i] = ready_lists .. topic
    end
  end
  while first < last do
    local middle = math.floor((first + last) / 2)
    if call('EXISTS', unpack(lists, first, middle)) > 0 then
      last = middle
    else
      first = middle + 1
    end
  end
  return first
end

settle()
local more, position = wanted > 0 and reclaim(), 1
while position <= #topics do
  local before = count
  drain(topics[position])
  if position == 1 and count < wanted and not out_of_budget() then
    more = promote() or more
    drain(topics[position])
  end
  if count > before then
    per_topic[#per_topic + 1] = { position, count - before }
  end
  more = count < wanted and (more or out_of_budget())
  -- While this topic may have more due, a less urgent one has to wait.
  if more or count == wanted then
    break
  end
  position = #topics - position > 3 and first_with_jobs(position + 1, #topics) or position + 1
end
commit_holds()
commit_waiting()

-- Reported only now, so that it holds up neither the settlements nor the other topics.
if foreign_key and count == 0 then
  return redis.error_reply(foreign_key)
end

local sleep = false
if will_wait and count == 0 then
  sleep = not more and start_resting(topics, was_idle)
elseif was_idle then
  stop_resting(topics)
end
announce_arrivals()
return answer({ ids, bodies, per_topic, details, more, sleep })
