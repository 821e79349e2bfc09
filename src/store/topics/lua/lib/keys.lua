-- Ordering keys. One job has a key from when it joins its topic's line until it ends, through any
-- retries. Due jobs that want the key wait in the key's lane.
local keys = {}
local owners, lingering = prefix .. 'key_owners', prefix .. 'lingering'

-- The length keeps topic "a:b" apart from topic "a".
local function name_of(topic, key)
  return string.format('%d:', #topic) .. topic .. ':' .. key
end

function keys.owner(topic, key)
  return call('HGET', owners, name_of(topic, key))
end

-- Returns true when the job has the key, and otherwise puts it in the lane.
function keys.claim(id, topic, key)
  local name = name_of(topic, key)
  if call('HSETNX', owners, name, id) == 1 or call('HGET', owners, name) == id then
    return true
  end
  local place = string.format('%d', lib.ranked.next_place())
  call('ZADD', prefix .. 'lane:' .. name, place, id)
  call('ZADD', prefix .. 'behind:' .. topic, place, id)
  return false
end

-- The next job joins the back of the line, so that a busy key takes turns with the others.
-- Returns that job's priority, if there is one.
function keys.free(topic, key)
  if key == '' then
    return nil
  end
  local ranked, name = lib.ranked, name_of(topic, key)
  ranked.promote()
  while true do
    local id = call('ZPOPMIN', prefix .. 'lane:' .. name)[1]
    if not id then
      call('HDEL', owners, name)
      return nil
    end
    call('ZREM', prefix .. 'behind:' .. topic, id)
    local _, priority = cmsgpack.unpack(ranked.record_of(id) or '')
    if priority then
      call('HSET', owners, name, id)
      ranked.line_up(id, topic, priority, key, lib.waiting.tick(now))
      return priority
    end
  end
end

-- For a job that stops waiting.
function keys.leave(id, topic, key, keeps_key)
  if call('ZREM', prefix .. 'lane:' .. name_of(topic, key), id) == 1 then
    call('ZREM', prefix .. 'behind:' .. topic, id)
  elseif not keeps_key and keys.owner(topic, key) == id then
    keys.free(topic, key)
  end
end

-- A job that is removed while it runs keeps its key until its holder is done or its lease ends.
-- Its token and id, joined, name that run.
function keys.linger(token, id, topic, key, lease_end)
  local run = token .. id
  call('HSET', lingering, run, cmsgpack.pack(topic, key, id))
  call('HSET', owners, name_of(topic, key), run)
  call('ZADD', prefix .. 'leases', lease_end, run)
end

-- The id of a key's owner, which may be such a run.
function keys.id_in(owner)
  return select(3, cmsgpack.unpack(call('HGET', lingering, owner) or '')) or owner
end

function keys.stop_lingering(run)
  local topic, key = cmsgpack.unpack(call('HGET', lingering, run) or '')
  call('ZREM', prefix .. 'leases', run)
  if topic then
    call('HDEL', lingering, run)
    keys.free(topic, key)
  end
end

return keys
