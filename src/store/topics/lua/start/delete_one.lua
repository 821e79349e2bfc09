-- A shortcut for the commonest settlement: one job that its holder deletes. It leaves all else to
-- lib/settling.lua, unwritten. It leaves the topic's count of reserved jobs to its caller, who may
-- be about to reserve another, and so too the waking of a consumer.
local deleted_from, may_wake
repeat
  if ARGV[last_arg + 1] ~= '1' or ARGV[last_arg + 5] ~= 'delete' then
    break
  end
  local id, holds = ARGV[last_arg + 2], prefix .. 'holds'
  local read, token, topic, _, _, body_key, _, _, key, capped = pcall(cmsgpack.unpack, try('HGET', holds, id))
  key = key ~= '' and key
  if not read or token ~= ARGV[last_arg + 4] or type(topic) ~= 'string' or type(body_key or '') ~= 'string'
    or type(key or '') ~= 'string' then
    break
  end

  -- As lib/keys.lua frees a key.
  local name, lane, heir, priority = key and key_name(topic, key), nil, nil, nil
  if key then
    now, lane = read_clock(), prefix .. 'lane:' .. name
    heir = call('ZRANGE', lane, '0', '0')[1]
    priority = heir and select(3, pcall(cmsgpack.unpack, try('HGET', prefix .. 'ranked_jobs', heir)))
    if heir and type(priority) ~= 'number' or try('ZCOUNT', prefix .. 'ranked_pool', '-inf', milliseconds(now) .. 'e-3') ~= 0 then
      break
    end
  end

  call('HDEL', holds, id)
  call('HDEL', prefix .. 'held_bodies', id)
  call('ZREM', prefix .. 'leases', id)
  if body_key then
    call('UNLINK', body_key)
  end
  add_to_total('done:' .. topic, '1')
  if heir then
    local place = tonumber(try('INCR', prefix .. 'ranked_place')) or 1
    call('ZREM', lane, heir)
    call('ZREM', prefix .. 'behind:' .. topic, heir)
    call('HSET', prefix .. 'key_owners', name, heir)
    call('HSET', prefix .. 'ranked_jobs', heir, cmsgpack.pack(topic, priority, key, now))
    call('ZADD', prefix .. 'ranked:' .. topic, string.format('%d', place % PLACES - priority * PLACES), heir)
    call('SADD', prefix .. 'ready_topics', topic)
  elseif key then
    call('HDEL', prefix .. 'key_owners', name)
  end
  deleted_from, may_wake = topic, heir or capped
until true
