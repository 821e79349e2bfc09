-- A topic's controls: whether it is paused, a rate in jobs and milliseconds, and a cap (0: none).
-- A rate keeps the times of the last jobs, so that it holds for every span of its length.
local controls = {}
local hash, alarms = prefix .. 'controls', prefix .. 'alarms'

function controls.of(topic)
  local record = call('HGET', hash, topic)
  local stored = record and { lib.records.read('bnnn', record) }
  if stored and not stored[2] then
    call('HDEL', hash, topic)
    report('the controls of ' .. topic .. ' were damaged, and it now has none')
  end
  return stored and stored[2] and stored or { false, 0, 0, 0 }
end

function controls.set(topic, paused, jobs, period, cap)
  if paused or jobs > 0 or cap > 0 then
    call('HSET', hash, topic, cmsgpack.pack(paused, jobs, period, cap))
  else
    call('HDEL', hash, topic)
  end
  if jobs > 0 then
    call('LTRIM', prefix .. 'starts:' .. topic, -jobs, '-1')
  else
    call('UNLINK', prefix .. 'starts:' .. topic)
  end
  if not paused then
    lib.idle.expect(topic, BATCH)
  end
end

local function room_in_rate(topic, jobs, period, wanted)
  local starts = prefix .. 'starts:' .. topic
  local room = jobs - call('LLEN', starts)
  for _, start in ipairs(room < wanted and call('LRANGE', starts, '0', wanted - room - 1) or {}) do
    -- A damaged entry holds nothing back.
    start = tonumber(start) or 0
    local free_at = start <= (now + 86400) * 1000 and (start + period) / 1000 or 0
    if free_at > now then
      if room == 0 then
        call('ZADD', alarms, free_at, topic)
        lib.idle.set_alarm(free_at)
      end
      break
    end
    room = room + 1
  end
  return room
end

-- How many of the `wanted` jobs may be handed out now; then the rate's jobs, and whether there is a cap.
function controls.allow(topic, wanted, will_hold)
  local paused, jobs, period, cap = unpack(controls.of(topic))
  local capped = cap > 0 and will_hold
  if paused then
    return 0, 0, false
  end
  if capped then
    lib.holds.commit()
    local reserved = tonumber(call('HGET', prefix .. 'reserved_counts', topic)) or 0
    if reserved >= cap and reserved > call('HLEN', prefix .. 'holds') then
      report('the count of reserved jobs of ' .. topic .. ' was wrong, and is made anew')
    end
    wanted = math.min(wanted, cap - reserved)
  end
  if jobs > 0 and wanted > 0 then
    wanted = math.min(wanted, room_in_rate(topic, jobs, period, wanted))
  end
  return math.max(wanted, 0), jobs, capped
end

function controls.note_starts(topic, started, jobs)
  local starts, time, times = prefix .. 'starts:' .. topic, milliseconds(now), {}
  for i = 1, started do
    times[i] = time
  end
  if call('RPUSH', starts, unpack(times)) > jobs then
    call('LTRIM', starts, -jobs, '-1')
  end
end

-- Wakes a consumer for each topic whose rate has room again. Returns true when more may be left.
function controls.ring_alarms()
  local topics = call('ZRANGEBYSCORE', alarms, '-inf', now, 'LIMIT', '0', '100')
  for _, topic in ipairs(topics) do
    call('ZREM', alarms, topic)
    lib.idle.expect(topic, 1)
  end
  return #topics == 100
end

return controls
