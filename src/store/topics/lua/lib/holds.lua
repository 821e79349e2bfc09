-- Reserved jobs. A hold is (token, topic, attempts, failures, body key). The job's hash is gone
-- while it is held, so no original client can take it and no lifetime can end it.
local holds, leases = prefix .. 'holds', prefix .. 'leases'
local ended, reserved_changes = {}, {}

-- Ends a hold. The body goes into the hash `target`, or away when there is none.
local function end_hold(id, topic, body_key, target)
  if target then
    proceed_when_full()
    if body_key then
      call('RENAME', body_key, target)
    else
      call('HSET', target, 'body', call('HGET', prefix .. 'held_bodies', id))
    end
  elseif body_key then
    call('UNLINK', body_key)
  end
  ended[#ended + 1] = id
  reserved_changes[topic] = (reserved_changes[topic] or 0) - 1
end

local function drop_hold(id, hold)
  local _, topic, _, _, body_key = cmsgpack.unpack(hold)
  end_hold(id, topic, body_key)
end

-- Turns a held job back into a stored one and returns its topic, unless an original client has
-- pushed the same id since. `failure` is the error of a failed run.
local function restore(id, hold, failure)
  local _, topic, attempts, failures, body_key = cmsgpack.unpack(hold)
  local bucket = buckets .. id
  if call('EXISTS', bucket) == 1 then
    return end_hold(id, topic, body_key)
  end
  end_hold(id, topic, body_key, bucket)
  call('HSET', bucket, 'topic', topic, 'attempts', attempts, 'failures', failures + (failure and 1 or 0))
  if failure then
    call('HSET', bucket, 'error', failure)
  end
  return topic
end

local function commit_ended_holds()
  if ended[1] then
    call('HDEL', holds, unpack(ended))
    call('HDEL', prefix .. 'held_bodies', unpack(ended))
    call('ZREM', leases, unpack(ended))
    ended = {}
  end
end

local function commit_holds()
  commit_ended_holds()
  for topic, change in pairs(reserved_changes) do
    add_to(prefix .. 'reserved_counts', topic, change)
    reserved_changes[topic] = nil
  end
end
