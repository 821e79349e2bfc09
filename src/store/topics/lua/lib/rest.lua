-- Entering and leaving the ranks of idle consumers.

-- Consumers renew their entry well within this, so only dead ones lapse.
local IDLE_SECONDS = 30

local function earliest_score(key)
  return tonumber(call('ZRANGE', key, '0', '0', 'WITHSCORES')[2]) or math.huge
end

local function current_timekeeper()
  local value = call('GET', timekeeper)
  return value and cmsgpack.unpack(value)
end

-- Returns the seconds that the timekeeper is to sleep, or false to every other consumer.
local function start_resting(topics, was_idle)
  local function enter(set)
    call('ZREMRANGEBYSCORE', set, '-inf', now)
    call('ZADD', set, now + IDLE_SECONDS, session)
    call('EXPIRE', set, IDLE_SECONDS)
  end
  enter(prefix .. 'idle')
  for _, topic in ipairs(topics) do
    enter(prefix .. 'idle:' .. topic)
  end
  -- A newcomer takes over: it is the one consumer known to be alive.
  if was_idle and (current_timekeeper() or session) ~= session then
    return false
  end
  -- Original clients wake nobody, so the timekeeper looks every second.
  local alarm = math.min(now + 1, earliest_score(pool), earliest_score(leases) / 1000 + 0.001)
  alarm = math.max(alarm, now)
  appoint(session, alarm)
  return alarm - now
end

local function stop_resting(topics)
  call('ZREM', prefix .. 'idle', session)
  for _, topic in ipairs(topics) do
    call('ZREM', prefix .. 'idle:' .. topic, session)
    -- This consumer may have been woken for a job that it now leaves behind.
    arrivals[topic] = arrivals[topic] or 1
  end
  if (current_timekeeper() or session) == session then
    local successor = wake_one(prefix .. 'idle')
    if successor then
      appoint(successor, now)
    else
      call('DEL', timekeeper)
    end
  end
end
