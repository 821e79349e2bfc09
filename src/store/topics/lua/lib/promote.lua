-- Moves what has fallen due, in any topic, to the ready lists.

-- An original client cuts a due time to the second, but the hash's expiry kept the fraction.
local function true_due_time(id, second)
  local remaining = call('PTTL', buckets .. id)
  if remaining < 0 then
    return second + TICK
  end
  local fraction = (now + remaining / 1000) % 1
  -- So near a boundary, the client may have read its clock in the second before.
  return second + fraction + (fraction < 0.002 and 1 or 0) + TICK
end

-- Returns true when more may be due.
local function promote()
  local due = call('ZRANGEBYSCORE', pool, '-inf', now, 'WITHSCORES', 'LIMIT', '0', BATCH)
  local groups, moved, expired, corrections = {}, 0, 0, {}
  for i = 1, #due, 2 do
    local id, time = due[i], tonumber(due[i + 1])
    if time % 1 == 0 and now < time + 1.002 then
      corrections[#corrections + 1] = true_due_time(id, time)
      corrections[#corrections + 1] = id
    elseif not corrections[1] then
      moved = moved + 1
      local topic = topic_of(id)
      if topic then
        append(groups, topic, id)
        tally(topic, time, -1)
      else
        expired = expired + 1
      end
    end
  end
  if moved > 0 then
    call('ZREMRANGEBYRANK', pool, '0', moved - 1)
    enqueue('LPUSH', groups)
    -- The topic went with the hash. The next recount finds out whose jobs these were.
    add_to(prefix .. 'expired_counts', '', expired)
  end
  if corrections[1] then
    proceed_when_full()
    call('ZADD', pool, unpack(corrections))
  end
  return #due == 2 * BATCH or corrections[1] ~= nil
end

-- Puts jobs whose lease ran out at the front of their lists. Returns true when more may be left.
local function reclaim()
  local ids = call('ZRANGEBYSCORE', leases, '-inf', milliseconds(now - 0.001), 'LIMIT', '0', '100')
  if not ids[1] then
    return false
  end
  local groups = {}
  for i = #ids, 1, -1 do
    local id = ids[i]
    local hold = call('HGET', holds, id)
    if hold then
      local topic = restore(id, hold, 'the lease ran out: the worker died, stalled or dropped the job')
      if topic then
        append(groups, topic, id)
      end
    else
      ended[#ended + 1] = id
    end
  end
  commit_ended_holds()
  enqueue('RPUSH', groups)
  return #ids == 100
end

-- Ends a job whose lifetime is a field, not an expiry. An original client that pushes its id
-- again leaves the field, but sets an expiry.
local function expire_if_past(bucket, expires)
  return (tonumber(expires) or math.huge) <= now * 1000 and call('PTTL', bucket) == -1 and call('UNLINK', bucket) == 1
end

-- Accounts for an id that leaves a ready list with no job behind it.
local function count_skipped(topic, id)
  local withdrawn = prefix .. 'withdrawn:' .. topic
  proceed_when_full()
  if call('HEXISTS', withdrawn, id) == 1 then
    add_to(withdrawn, id, -1)
    add_to(withdrawn, '', -1)
  else
    add_to(prefix .. 'expired_counts', topic, 1)
  end
end
