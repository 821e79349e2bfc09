-- Idle consumers. Each blocks on a list of its own, so it can be woken alone. One of them, the
-- timekeeper, sleeps until the next due time of any topic and promotes for the rest.
local idle, arrivals = {}, {}

local function wake(consumer)
  local list = prefix .. 'wake:' .. consumer
  call('LPUSH', list, '1')
  call('EXPIRE', list, '5')
end

-- Wakes the latest arrival in a set of idle consumers, and returns it.
function idle.wake_one(idle_set)
  while true do
    local entry = call('ZPOPMAX', idle_set)
    local consumer = entry[1]
    if not consumer then
      return nil
    end
    -- A consumer of several topics stays in their sets after one of them has woken it.
    local is_idle = idle_set == prefix .. 'idle' or call('ZREM', prefix .. 'idle', consumer) == 1
    if is_idle and tonumber(entry[2]) > now then
      wake(consumer)
      return consumer
    end
  end
end

-- Notes that up to this many jobs of a topic can be taken now.
function idle.expect(topic, jobs)
  arrivals[topic] = (arrivals[topic] or 0) + jobs
end

function idle.announce()
  if call('EXISTS', prefix .. 'idle') == 0 then
    return
  end
  for topic, jobs in pairs(arrivals) do
    local idle_set = prefix .. 'idle:' .. topic
    if call('EXISTS', idle_set) == 1 then
      local ready = (tonumber(try('LLEN', ready_lists .. topic)) or 0) + call('ZCARD', prefix .. 'ranked:' .. topic)
      for _ = 1, math.min(math.max(jobs, 1), ready, BATCH) do
        if not idle.wake_one(idle_set) then
          break
        end
      end
    end
  end
end

-- The role lapses soon after the alarm, so that a dead timekeeper is replaced.
function idle.appoint(consumer, alarm)
  call('SET', prefix .. 'timekeeper', cmsgpack.pack(consumer, alarm), 'PX', milliseconds(alarm - now + 0.25))
end

-- Has the timekeeper look by `time`. `timekeeper` is that key's value, where the caller has read it.
function idle.set_alarm(time, timekeeper)
  local consumer, alarm = lib.records.read('sn', timekeeper or call('GET', prefix .. 'timekeeper'))
  if alarm and time < alarm then
    idle.appoint(consumer, math.max(time, now))
    wake(consumer)
  end
end

return idle
