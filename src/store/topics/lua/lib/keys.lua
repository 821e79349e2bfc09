-- Ordering keys. One job has a key from when it joins its topic's line until it ends, through any
-- retries. Due jobs that want the key wait in the key's lane.
local keys = {}
local owners, lingering = prefix .. 'key_owners', prefix .. 'lingering'

function keys.owner(topic, key)
  return call('HGET', owners, key_name(topic, key))
end

function keys.is_alive(owner)
  return call('HEXISTS', prefix .. 'holds', owner) == 1 or lib.ranked.record_of(owner) or call('HEXISTS', lingering, owner) == 1
end

-- Returns true when the job has the key, and otherwise puts it in the lane.
function keys.claim(id, topic, key)
  local name = key_name(topic, key)
  local owner = call('HSETNX', owners, name, id) == 1 and id or call('HGET', owners, name)
  if owner == id then
    return true
  elseif not keys.is_alive(owner) then
    -- It may only be between two states in this script, so lib/mending.lua decides.
    call('SET', mend_from, '0')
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
  local ranked, name = lib.ranked, key_name(topic, key)
  ranked.promote()
  while true do
    local id = call('ZPOPMIN', prefix .. 'lane:' .. name)[1]
    if not id then
      call('HDEL', owners, name)
      return nil
    end
    call('ZREM', prefix .. 'behind:' .. topic, id)
    local _, priority = lib.records.ranked(ranked.record_of(id))
    if priority then
      call('HSET', owners, name, id)
      ranked.line_up(id, topic, priority, key, lib.waiting.tick(now))
      return priority
    end
    lib.mending.salvage_ranked(id)
  end
end

-- For a job that stops waiting.
function keys.leave(id, topic, key, keeps_key)
  if call('ZREM', prefix .. 'lane:' .. key_name(topic, key), id) == 1 then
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
  call('HSET', owners, key_name(topic, key), run)
  call('ZADD', prefix .. 'leases', lease_end, run)
end

-- The id of a key's owner, which may be such a run.
function keys.id_in(owner)
  return select(3, lib.records.read('sss', call('HGET', lingering, owner))) or owner
end

function keys.stop_lingering(run)
  local topic, key = lib.records.read('sss', call('HGET', lingering, run))
  local was_leased = call('ZREM', prefix .. 'leases', run) == 1
  call('HDEL', lingering, run)
  if topic then
    keys.free(topic, key)
  elseif was_leased then
    report('a lease had no job')
  end
end

return keys
