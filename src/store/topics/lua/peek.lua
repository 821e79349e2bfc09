-- Lists jobs of a topic without changing them.
-- Arguments: topic, state, the position to start from, the most jobs to list.
-- Result: {jobs, the position to go on from or false}, where a job is
--   {name, id, body, attempts, last error, time or false}.
local topic, state, start, wanted = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

local function stored(key, name, time)
  local fields = try('HMGET', key, 'topic', 'id', 'body', 'attempts', 'error')
  if fields[3] and (state == 'dead' or fields[1] == topic) then
    return { name, fields[2] or name, fields[3], tonumber(fields[4]) or 0, fields[5] or '', time }
  end
end

local function held(id, deadline)
  local hold = call('HGET', prefix .. 'holds', id)
  local _, held_topic, attempts, _, body_key = cmsgpack.unpack(hold or '')
  if held_topic == topic then
    local body = body_key and call('HGET', body_key, 'body') or call('HGET', prefix .. 'held_bodies', id)
    return { id, id, body or '', attempts, '', deadline / 1000 }
  end
end

local entries, read
if state == 'ready' then
  entries = {}
  local ids = call('LRANGE', ready_lists .. topic, -start - BATCH, -start - 1)
  for i = 1, #ids do
    entries[2 * i - 1], entries[2 * i] = ids[#ids + 1 - i], false
  end
  read = function(id)
    return not call('ZSCORE', pool, id) and stored(buckets .. id, id, false)
  end
else
  local index = { delayed = pool, reserved = prefix .. 'leases', dead = prefix .. 'dead:' .. topic }
  entries = call('ZRANGE', index[state], start, start + BATCH - 1, 'WITHSCORES')
  read = function(name, time)
    if state == 'reserved' then
      return held(name, time)
    elseif state == 'dead' then
      return stored(letter_key(topic, name), name, time)
    end
    return topic_of(name) == topic and stored(buckets .. name, name, time)
  end
end

local jobs, bytes, used = {}, 0, 0
while 2 * used < #entries and #jobs < wanted and bytes < 1048576 do
  used = used + 1
  local job = read(entries[2 * used - 1], tonumber(entries[2 * used]))
  if job then
    jobs[#jobs + 1], bytes = job, bytes + #job[3]
  end
end
return cmsgpack.pack({ jobs, (2 * used < #entries or used == BATCH) and start + used })
