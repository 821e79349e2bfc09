-- Reserved jobs. The job's hash is gone while it is held, so no original client can take it and no
-- lifetime can end it. A hold is: token, topic, attempts, failures and, where they apply, the key of
-- a large body, the last error, the options, a ranked job's key ('' for none), and whether the topic
-- has a cap.
local holds = {}
local hash, held_bodies, leases = prefix .. 'holds', prefix .. 'held_bodies', prefix .. 'leases'
local ended, reserved_changes = {}, {}

-- Ends a hold. The body goes into the hash `target`, or away when there is none. Returns true when
-- it went there.
function holds.finish(id, topic, body_key, capped, target)
  if target then
    proceed_when_full()
    local body = not body_key and call('HGET', held_bodies, id)
    if body then
      call('HSET', target, 'body', body)
    elseif body_key and call('HEXISTS', body_key, 'body') == 1 then
      call('RENAME', body_key, target)
    else
      report('the body of the reserved job ' .. id .. ' is gone')
      target = nil
    end
  elseif body_key then
    call('UNLINK', body_key)
  end
  ended[#ended + 1] = id
  reserved_changes[topic] = (reserved_changes[topic] or 0) - 1
  if capped then
    lib.idle.expect(topic, 1)
  end
  return target and true
end

function holds.commit_ended()
  if ended[1] then
    call('HDEL', hash, unpack(ended))
    call('HDEL', held_bodies, unpack(ended))
    call('ZREM', leases, unpack(ended))
    ended = {}
  end
end

-- Holds the jobs that lib/taking.lua has, from `first` on.
function holds.begin(taking, first, topic, capped)
  local ids = taking.ids
  -- An original client can push an id that is still held. The newer job replaces that one.
  for i, older in ipairs(call('HMGET', hash, unpack(ids, first))) do
    if older then
      lib.returns.drop(ids[first + i - 1], older)
    end
  end
  holds.commit_ended()

  local token, deadline = session .. serial, milliseconds(now + lease)
  local first_run = capped and cmsgpack.pack(token, topic, 1, 0, nil, nil, nil, nil, true) or cmsgpack.pack(token, topic, 1, 0)
  local new_holds, bodies, deadlines = {}, {}, {}
  for i = first, #ids do
    local n, id = 2 * (i - first), ids[i]
    new_holds[n + 1], bodies[n + 1], deadlines[n + 1] = id, id, deadline
    new_holds[n + 2], bodies[n + 2], deadlines[n + 2] = first_run, taking.bodies[i], id
  end
  for _, detail in ipairs(taking.details) do
    local position, attempts, failures, last_error, body_key, options = unpack(detail)
    if position >= first then
      new_holds[2 * (position - first) + 2] = cmsgpack.pack(
        token, topic, attempts, failures, body_key ~= '' and body_key or nil, last_error, options, detail.key, capped
      )
    end
  end
  write('HSET', hash, new_holds)
  write('HSET', held_bodies, bodies)
  write('ZADD', leases, deadlines)
  reserved_changes[topic] = (reserved_changes[topic] or 0) + #ids - first + 1
end

function holds.commit()
  holds.commit_ended()
  for topic, change in pairs(reserved_changes) do
    add_to(prefix .. 'reserved_counts', topic, change)
    reserved_changes[topic] = nil
  end
end

return holds
