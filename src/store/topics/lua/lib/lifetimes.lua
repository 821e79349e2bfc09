-- When stored jobs expire, and what becomes of the ids that they leave behind.
local lifetimes = {}

-- In Unix milliseconds, or false; and whether it is a field in place of an expiry. An original client
-- that pushes the id again leaves the field, but sets an expiry.
function lifetimes.expiry(bucket, field)
  local remaining = call('PTTL', bucket)
  if remaining >= 0 then
    return now * 1000 + remaining, false
  end
  return tonumber(field) or false, true
end

-- Ends a job whose lifetime is a field.
function lifetimes.expire_if_past(bucket, field)
  return (tonumber(field) or math.huge) <= now * 1000 and call('PTTL', bucket) == -1 and call('UNLINK', bucket) == 1
end

function lifetimes.extend(bucket, seconds)
  local expiry, is_field = lifetimes.expiry(bucket, call('HGET', bucket, 'expires'))
  if expiry and is_field then
    call('HSET', bucket, 'expires', milliseconds(expiry / 1000 + seconds))
  elseif expiry then
    call('PEXPIREAT', bucket, milliseconds(expiry / 1000 + seconds))
  end
end

-- Whether the hash is that of a live job of `topic`, which is false for a ranked job.
function lifetimes.is_stored(bucket, topic)
  local fields = try('HMGET', bucket, 'topic', 'expires')
  return fields[1] == topic
    and (topic or call('HEXISTS', bucket, 'body') == 1)
    and not lifetimes.expire_if_past(bucket, fields[2])
end

-- Accounts for an id that leaves a ready list with no job behind it.
function lifetimes.count_skipped(topic, id)
  local withdrawn = prefix .. 'withdrawn:' .. topic
  proceed_when_full()
  if call('HEXISTS', withdrawn, id) == 1 then
    add_to(withdrawn, id, -1)
    add_to(withdrawn, '', -1)
  else
    add_to(prefix .. 'expired_counts', topic, 1)
  end
end

return lifetimes
