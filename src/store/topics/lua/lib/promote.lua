-- Moves what has fallen due, in any topic, to where consumers take it. Each function does one batch,
-- and returns true when more may be due.
local promote = {}

-- Half, since the same script often goes on to take these jobs.
local PLAIN_BATCH = BATCH / 2

-- An original client cuts a due time to the second, but the hash's expiry kept the fraction.
local function true_due_time(id, second)
  local remaining = call('PTTL', buckets .. id)
  if remaining < 0 then
    return second + lib.waiting.TICK
  end
  local fraction = (now + remaining / 1000) % 1
  -- So near a boundary, the client may have read its clock in the second before.
  return second + fraction + (fraction < 0.002 and 1 or 0) + lib.waiting.TICK
end

function promote.plain()
  local due = call('ZRANGEBYSCORE', pool, '-inf', now, 'WITHSCORES', 'LIMIT', '0', PLAIN_BATCH)
  if not due[1] then
    return false
  end
  local waiting, moved, expired, corrections = lib.waiting, 0, 0, {}
  for i = 1, #due, 2 do
    local id, time = due[i], tonumber(due[i + 1])
    if time % 1 == 0 and now < time + 1.002 then
      corrections[#corrections + 1] = true_due_time(id, time)
      corrections[#corrections + 1] = id
    elseif not corrections[1] then
      moved = moved + 1
      local topic = topic_of(id)
      if topic then
        waiting.line_up(id, topic, due[i + 1])
        waiting.tally(topic, time, -1)
      else
        expired = expired + 1
      end
    end
  end
  if moved > 0 then
    call('ZREMRANGEBYRANK', pool, '0', moved - 1)
    waiting.enqueue('LPUSH')
    -- The topic went with the hash. The next recount finds out whose jobs these were.
    add_to(prefix .. 'expired_counts', '', expired)
  end
  if corrections[1] then
    proceed_when_full()
    call('ZADD', pool, unpack(corrections))
  end
  return #due == 2 * PLAIN_BATCH or corrections[1] ~= nil
end

function promote.everything()
  local more = lib.returns.reclaim()
  more = lib.ranked.promote() or more
  more = lib.controls.ring_alarms() or more
  return promote.plain() or more
end

return promote
