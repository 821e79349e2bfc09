-- Idle consumers. Each blocks on a list of its own, so it can be woken alone. One of them, the
-- timekeeper, sleeps until the next due time of any topic and promotes for the rest.
local timekeeper = prefix .. 'timekeeper'

local function wake(consumer)
  local list = prefix .. 'wake:' .. consumer
  call('LPUSH', list, '1')
  call('EXPIRE', list, '5')
end

-- Wakes the latest arrival in a set of idle consumers, and returns it.
local function wake_one(idle_set)
  while true do
    local entry = call('ZPOPMAX', idle_set)
    local consumer = entry[1]
    if not consumer then
      return nil
    end
    -- A consumer of several topics stays in their sets after one of them has woken it.
    local idle = idle_set == prefix .. 'idle' or call('ZREM', prefix .. 'idle', consumer) == 1
    if idle and tonumber(entry[2]) > now then
      wake(consumer)
      return consumer
    end
  end
end

local function wake_consumers(topic, jobs)
  local idle_set = prefix .. 'idle:' .. topic
  if call('EXISTS', idle_set) == 1 then
    for _ = 1, math.min(jobs, call('LLEN', ready_lists .. topic)) do
      if not wake_one(idle_set) then
        return
      end
    end
  end
end

-- The role lapses soon after the alarm, so that a dead timekeeper is replaced.
local function appoint(consumer, alarm)
  call('SET', timekeeper, cmsgpack.pack(consumer, alarm), 'PX', milliseconds(alarm - now + 0.25))
end
