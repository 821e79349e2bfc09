-- Changes recurring jobs. Times are Unix milliseconds, or 'inf' when there are no more occurrences.
-- Arguments and result:
--   'set' name schedule first-time topic body lifetime unique(1 or 0) options: the next time
--   'delete' name: whether there was one
--   'push' evicts(1 or 0), then for each: name schedule expected-time next-time occurrence its-id: true
-- The caller works the times out, since Lua knows no time zones. Of all who push one occurrence, only
-- the first finds the time that it expects.
local times, verb = prefix .. 'recurring', next_arg()

local function set(name, schedule, first)
  local key = times .. ':' .. name
  local time = call('HGET', key, 'schedule') == schedule and call('ZSCORE', times, name) or first
  local topic, body, lifetime, unique, options = unpack(next_args(5))
  call('HSET', key, 'schedule', schedule, 'topic', topic, 'body', body, 'lifetime', lifetime, 'unique', unique, 'options', options)
  call('ZADD', times, time, name)
  lib.idle.set_alarm(time / 1000)
  return tonumber(time) < math.huge and tonumber(time)
end

-- An occurrence of 0 stands for a schedule that cannot be read.
local function push(evicts, name, schedule, expected, next_time, occurrence, id)
  local key = times .. ':' .. name
  local job = try('HMGET', key, 'schedule', 'topic', 'body', 'lifetime', 'options', 'last')
  if tonumber(call('ZSCORE', times, name)) ~= tonumber(expected) or (job[1] or '') ~= schedule then
    return
  end
  call('ZADD', times, next_time, name)
  if occurrence == '0' or not job[2] or not job[3] then
    return add_to(prefix .. 'anomalies', 'unreadable_recurring_job', 1)
  end
  -- A changed schedule can name an occurrence that the old one has just pushed.
  if tonumber(occurrence) > (tonumber(job[6]) or 0) then
    call('HSET', key, 'last', occurrence)
    local terms = lib.storing.terms(evicts, now, tonumber(job[4]) or 0, 0, 0, job[5] or '', false, lib.ranked.rank_in(job[5]))
    lib.storing.push(id, buckets .. id, job[2], job[3], terms, true)
  end
end

local result = true
if verb == 'set' then
  result = set(unpack(next_args(3)))
elseif verb == 'delete' then
  local name = next_arg()
  call('UNLINK', times .. ':' .. name)
  result = call('ZREM', times, name) == 1
else
  -- Refusing would leave the occurrence due, and keep every consumer from resting.
  proceed_when_full()
  local evicts = next_arg() == '1'
  for name in next_arg do
    push(evicts, name, unpack(next_args(5)))
  end
end
conclude()
return answer(result)
