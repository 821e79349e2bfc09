-- Entering and leaving the ranks of idle consumers.
local rest = {}

-- Consumers renew their entry well within this, so only dead ones lapse.
local IDLE_SECONDS = 30

local function earliest_score(name)
  return tonumber(call('ZRANGE', prefix .. name, '0', '0', 'WITHSCORES')[2]) or math.huge
end

-- When something next falls due, in any topic.
function rest.next_time()
  local in_milliseconds = math.min(earliest_score('leases') + 1, earliest_score('recurring'))
  return math.min(earliest_score('job_pool'), earliest_score('ranked_pool'), earliest_score('alarms'), in_milliseconds / 1000)
end

local function may_keep_time()
  return (lib.records.read('sn', call('GET', prefix .. 'timekeeper')) or session) == session
end

-- Returns the seconds that the timekeeper is to sleep, or false to every other consumer.
function rest.start(topics, was_idle)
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
  if was_idle and not may_keep_time() then
    return false
  end
  -- Original clients wake nobody, so the timekeeper looks every second.
  local alarm = math.max(math.min(now + 1, rest.next_time()), now)
  lib.idle.appoint(session, alarm)
  return alarm - now
end

function rest.stop(topics)
  call('ZREM', prefix .. 'idle', session)
  for _, topic in ipairs(topics) do
    call('ZREM', prefix .. 'idle:' .. topic, session)
    -- This consumer may have been woken for a job that it now leaves behind.
    lib.idle.expect(topic, 0)
  end
  if may_keep_time() then
    local successor = lib.idle.wake_one(prefix .. 'idle')
    if successor then
      lib.idle.appoint(successor, now)
    else
      call('DEL', prefix .. 'timekeeper')
    end
  end
end

return rest
