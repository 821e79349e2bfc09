-- Repairs after damage was found, so that it costs no more than the jobs whose own data it hit.
local mending = {}

-- For a held job whose hold or body is lost.
function mending.salvage_held(id)
  local remains, body = prefix .. 'held:' .. id, call('HGET', prefix .. 'held_bodies', id)
  proceed_when_full()
  call('HSET', remains, 'body', body or '', 'hold', call('HGET', prefix .. 'holds', id) or '')
  call('HDEL', prefix .. 'holds', id)
  call('HDEL', prefix .. 'held_bodies', id)
  call('ZREM', prefix .. 'leases', id)
  report('the reserved job ' .. id .. ' was damaged', remains)
end

-- For a ranked job whose record is lost.
function mending.salvage_ranked(id)
  lib.ranked.forget(id)
  report('the waiting job ' .. id .. ' was damaged', not topic_of(id) and call('EXISTS', buckets .. id) == 1 and buckets .. id)
end

-- Every hold gets a lease, and the counts that caps rest on are made anew.
local function mend_holds()
  local holds, lease_end = call('HGETALL', prefix .. 'holds'), milliseconds(now + 60)
  call('DEL', prefix .. 'reserved_counts')
  for i = 1, #holds, 2 do
    local _, topic = lib.records.hold(holds[i + 1])
    if topic then
      call('ZADD', prefix .. 'leases', 'NX', lease_end, holds[i])
      add_to(prefix .. 'reserved_counts', topic, 1)
    else
      mending.salvage_held(holds[i])
    end
  end
  for _, run in ipairs(call('HKEYS', prefix .. 'lingering')) do
    call('ZADD', prefix .. 'leases', 'NX', lease_end, run)
  end
end

-- Frees a batch of the keys whose owners are gone. Returns true when more may be left.
function mending.step(cursor)
  commit()
  cursor = string.match(cursor, '^%d?%d?%d?%d?%d?%d?%d?%d?%d?%d$') or '0'
  if cursor == '0' then
    mend_holds()
  end
  local page = call('HSCAN', prefix .. 'key_owners', cursor, 'COUNT', BATCH)
  for i = 1, #page[2], 2 do
    local length, rest = string.match(page[2][i], '^(%d%d?%d?%d?):(.*)$')
    if length and not lib.keys.is_alive(call('HGET', prefix .. 'key_owners', page[2][i]) or '') then
      local topic, key = string.sub(rest, 1, length), string.sub(rest, length + 2)
      report('the job that had the key ' .. key .. ' of ' .. topic .. ' is gone, so the next one has it')
      lib.keys.free(topic, key)
    end
  end
  if page[1] == '0' then
    call('DEL', mend_from)
  else
    call('SET', mend_from, page[1])
  end
  return page[1] ~= '0'
end

return mending
