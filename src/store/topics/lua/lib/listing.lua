-- Describes jobs without changing them, each as: {name, topic, id, body, attempts, last error,
-- time or false, end of its lifetime in milliseconds or false, options}.
local listing = {}

local function read(key, name, topic, time, stored_topic)
  local fields = try('HMGET', key, 'topic', 'body', 'id', 'attempts', 'error', 'expires', 'options', 'due')
  if not fields[2] or stored_topic ~= nil and fields[1] ~= stored_topic then
    return nil
  end
  local expiry = lib.lifetimes.expiry(key, fields[6])
  if not expiry or expiry > now * 1000 then
    time = time or tonumber(fields[8]) or false
    return { name, topic, fields[3] or name, fields[2], lib.records.attempts(fields[4]), fields[5] or '', time, expiry, fields[7] or '' }
  end
end

-- In these, `wanted` is a topic, or '' for any.
function listing.plain(id, wanted, time)
  local topic = topic_of(id)
  return topic and (wanted == '' or wanted == topic) and read(buckets .. id, id, topic, time, topic)
end

function listing.ranked(id, wanted)
  local topic, _, _, time = lib.records.ranked(call('HGET', prefix .. 'ranked_jobs', id))
  return topic and (wanted == '' or wanted == topic) and read(buckets .. id, id, topic, time > 0 and time, false)
end

function listing.held(id, wanted, lease_end)
  local _, topic, attempts, _, body_key, last_error, options = lib.records.hold(call('HGET', prefix .. 'holds', id))
  if topic and (wanted == '' or wanted == topic) then
    local body = body_key and call('HGET', body_key, 'body') or call('HGET', prefix .. 'held_bodies', id)
    return { id, topic, id, body or '', attempts, last_error or '', lease_end and lease_end / 1000 or false, false, options or '' }
  end
end

function listing.dead(name, topic, time)
  return read(lib.letters.key(topic, name), name, topic, time)
end

return listing
