-- Hands out due jobs, first settling finished ones so that a worker needs one round trip a job.
-- Arguments: the most jobs to take; the lease in seconds, or 0 to hand them over for good;
--   whether the caller was idle (1 or 0); whether it will wait if nothing is due; a count and
--   that many topics, the most urgent first; then those of lib/settle.lua.
-- Result: {jobs, settled, whether to call again at once, seconds to sleep or false}, where a job is
--   {id, position of its topic, body, attempts, failures, last error, key of a hash with the body}.

-- Lua hashes every byte of a string, so the caller fetches larger bodies itself.
local LARGE_BODY = 16384
-- What one call takes at most, counting a large body at a sixteenth.
local BYTE_BUDGET = 1048576

local wanted, lease = tonumber(next_arg()), tonumber(next_arg())
local was_idle, will_wait = next_arg() == '1', next_arg() == '1'
local topics = {}
for i = 1, tonumber(next_arg()) do
  topics[i] = next_arg()
end

local jobs, taken, looked_at, bytes, foreign_key = {}, {}, 0, 0, nil

local function read_job(id, topic, position)
  local bucket = buckets .. id
  local size = try('HSTRLEN', bucket, 'body')
  -- An id that is in the pool too was pushed again, for later.
  if type(size) ~= 'number' or size == 0 or taken[id] or call('ZSCORE', pool, id) then
    return nil
  end
  local large = size > LARGE_BODY
  local fields = call('HMGET', bucket, 'topic', large and 'topic' or 'body', 'attempts')
  if fields[1] ~= topic then
    return nil
  end
  taken[id], bytes = true, bytes + (large and size / 16 or size)
  local job = { id, position, large and '' or fields[2], 1, 0, '', '' }
  if fields[3] then
    local history = call('HMGET', bucket, 'failures', 'error')
    job[4], job[5], job[6] = (tonumber(fields[3]) or 0) + 1, tonumber(history[1]) or 0, history[2] or ''
  end
  if large then
    -- A popped body stays as long as its receipt, or until the session's next one takes its key.
    job[7] = prefix .. 'body:' .. session .. (lease > 0 and serial or '') .. ':' .. #jobs
    call('RENAME', bucket, job[7])
    if lease > 0 then
      call('PERSIST', job[7])
    else
      call('EXPIRE', job[7], RECEIPT_SECONDS)
    end
  end
  return job, bucket
end

local function hold_from(first, topic)
  local ids, new_holds, bodies, deadlines = {}, {}, {}, {}
  local token, deadline = session .. serial, milliseconds(now + lease)
  local first_run = cmsgpack.pack(token, topic, 1, 0)
  for i = first, #jobs do
    local job, n = jobs[i], 2 * #ids
    local id, body_key = job[1], job[7] ~= '' and job[7] or nil
    local hold = (job[4] > 1 or body_key) and cmsgpack.pack(token, topic, job[4], job[5], body_key)
    ids[#ids + 1] = id
    new_holds[n + 1], new_holds[n + 2] = id, hold or first_run
    bodies[n + 1], bodies[n + 2] = id, job[3]
    deadlines[n + 1], deadlines[n + 2] = deadline, id
  end
  -- An original client can push an id that is still held. The newer job replaces that one.
  local older = call('HMGET', holds, unpack(ids))
  for i, id in ipairs(ids) do
    if older[i] then
      drop_hold(id, older[i])
    end
  end
  commit_ended_holds()
  call('HSET', holds, unpack(new_holds))
  call('HSET', prefix .. 'held_bodies', unpack(bodies))
  call('ZADD', leases, unpack(deadlines))
  reserved_changes[topic] = (reserved_changes[topic] or 0) + #ids
end

local function out_of_budget()
  return looked_at >= BATCH or bytes >= BYTE_BUDGET
end

local function drain(topic, position)
  local list = ready_lists .. topic
  while #jobs < wanted and not out_of_budget() do
    local ids = try('LRANGE', list, -math.min(wanted - #jobs, BATCH - looked_at), '-1')
    if not ids[1] then
      foreign_key = ids.err and ids.err .. ': ' .. list or foreign_key
      return
    end
    local first, used, spent = #jobs + 1, 0, {}
    while used < #ids and bytes < BYTE_BUDGET do
      local id = ids[#ids - used]
      local job, bucket = read_job(id, topic, position)
      if job then
        jobs[#jobs + 1], spent[#spent + 1] = job, bucket
      else
        count_skipped(topic, id)
      end
      used = used + 1
    end
    looked_at = looked_at + used
    call('LTRIM', list, '0', -used - 1)
    if spent[1] then
      if lease > 0 then
        hold_from(first, topic)
      end
      call('DEL', unpack(spent))
    end
  end
end

local settled = settle()
local more, promoted = wanted > 0 and reclaim(), false
for position, topic in ipairs(topics) do
  drain(topic, position)
  if #jobs < wanted and not promoted and not out_of_budget() then
    more, promoted = promote() or more, true
    drain(topic, position)
  end
  more = #jobs < wanted and (more or out_of_budget())
  -- While this topic may have more due, a less urgent one has to wait.
  if more or #jobs == wanted then
    break
  end
end
commit_holds()
commit_waiting()

-- Reported only now, so that it holds up neither the settlements nor the other topics.
if foreign_key and not jobs[1] then
  return redis.error_reply(foreign_key)
end

local sleep = false
if will_wait and not jobs[1] then
  sleep = not more and start_resting(topics, was_idle)
elseif was_idle then
  stop_resting(topics)
end
announce_arrivals()
return answer({ jobs, settled, more, sleep })
