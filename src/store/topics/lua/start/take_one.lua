-- A shortcut for the commonest take: one small job, perhaps after deleting one.
-- It reads first, and leaves all else to take.lua, unwritten. Going without tables and functions, it
-- costs Redis a third less. The model test holds the two to the same results.
local function take_one()
  local topic, lease, finished = ARGV[9], tonumber(ARGV[5]), 9 + ARGV[8]
  local will_hold = lease > 0
  local done_id, list, holds, leases = ARGV[finished + 1], ready_lists .. topic, prefix .. 'holds', prefix .. 'leases'
  if done_id and (ARGV[finished] ~= '1' or ARGV[finished + 4] ~= 'delete' or not will_hold) then
    return
  end

  local id, ranked_in, key, rate, capped = try('LINDEX', list, '-1'), nil, nil, 0, nil
  local has_rules = call('EXISTS', prefix .. 'ranked_jobs', prefix .. 'controls', prefix .. 'alarms', prefix .. 'recurring', mend_from) > 0
  -- In milliseconds, rounded up. As text it also gives seconds, with 'e-3' after it.
  local time, position = milliseconds(now), 1
  if not id and not has_rules then
    if ARGV[8] == '1' or try('ZCOUNT', pool, '-inf', time .. 'e-3') ~= 0 then
      return
    end
    position = lib.seeking({ unpack(ARGV, 9, finished - 1) }, 2, false)
    topic, list = ARGV[8 + position], ready_lists .. ARGV[8 + position]
    id = try('LINDEX', list, '-1')
  end
  if has_rules then
    if call('EXISTS', prefix .. 'ranked_pool', prefix .. 'alarms', prefix .. 'recurring', mend_from) > 0
      and (call('EXISTS', mend_from) > 0 or try('ZCOUNT', prefix .. 'recurring', '-inf', time) ~= 0
        or try('ZCOUNT', prefix .. 'ranked_pool', '-inf', time .. 'e-3') ~= 0
        or try('ZCOUNT', prefix .. 'alarms', '-inf', time .. 'e-3') ~= 0) then
      return
    end

    local controls = try('HGET', prefix .. 'controls', topic)
    if controls then
      local read, paused, jobs, period, cap = pcall(cmsgpack.unpack, controls)
      if not read or paused ~= false or type(jobs) ~= 'number' or type(period) ~= 'number' or type(cap) ~= 'number' then
        return
      end
      rate, capped = jobs, cap > 0 and will_hold or nil
      local start = rate > 0 and try('LINDEX', prefix .. 'starts:' .. topic, string.format('-%d', rate))
      if start and ((tonumber(start) or math.huge) + period) / 1000 > now
        or capped and (tonumber(try('HGET', prefix .. 'reserved_counts', topic)) or 0) - (done_id and 1 or 0) >= cap then
        return
      end
    end

    local line = prefix .. 'ranked:' .. topic
    local first = call('ZRANGE', line, '0', '0')[1]
    if first then
      local read, _, priority, its_key = pcall(cmsgpack.unpack, try('HGET', prefix .. 'ranked_jobs', first))
      if not read or type(priority) ~= 'number' or type(its_key) ~= 'string' or its_key ~= '' and not will_hold
        or priority <= 0 and (id or try('ZCOUNT', pool, '-inf', time .. 'e-3') ~= 0) then
        return
      end
      id, ranked_in, key = first, line, its_key
    end
  end
  if type(id) ~= 'string' then
    return
  end

  if done_id then
    local read, token, held_in, _, _, body_key, _, _, held_key = pcall(cmsgpack.unpack, try('HGET', holds, done_id))
    if not read or token ~= ARGV[finished + 3] or held_in ~= topic or body_key or (held_key or '') ~= '' then
      return
    end
  end
  local bucket = buckets .. id
  if (tonumber(try('HSTRLEN', bucket, 'body')) or math.huge) > LARGE_BODY
    or try('ZCOUNT', leases, '-inf', time) ~= 0
    or not ranked_in and try('ZSCORE', pool, id)
    or will_hold and try('HEXISTS', holds, id) ~= 0 then
    return
  end
  local stored_topic, body, attempts, expires, options = unpack(call('HMGET', bucket, 'topic', 'body', 'attempts', 'expires', 'options'))
  if stored_topic ~= (not ranked_in and topic) or not body or attempts and attempts ~= '0' or (tonumber(expires) or math.huge) <= now * 1000 then
    return
  end

  if ranked_in then
    call('ZREM', ranked_in, id)
    call('HDEL', prefix .. 'ranked_jobs', id)
  else
    call('RPOP', list)
  end
  call('DEL', bucket)
  local held_bodies = prefix .. 'held_bodies'
  if done_id then
    call('HDEL', holds, done_id)
    call('HDEL', held_bodies, done_id)
    call('ZREM', leases, done_id)
  end
  options = attempts and options or ''
  if will_hold then
    local token = session .. serial
    call('HSET', holds, id, (attempts or key or capped) and cmsgpack.pack(token, topic, 1, 0, nil, '', options, key, capped)
      or cmsgpack.pack(token, topic, 1, 0))
    call('HSET', held_bodies, id, body)
    call('ZADD', leases, milliseconds(now + lease), id)
  end
  if done_id or not will_hold then
    add_to_total('done:' .. topic, 1)
  else
    add_to(prefix .. 'reserved_counts', topic, 1)
  end
  if rate > 0 and call('RPUSH', prefix .. 'starts:' .. topic, time) > rate then
    call('LTRIM', prefix .. 'starts:' .. topic, -rate, '-1')
  end
  return answer({ { id }, { body }, { { position, 1 } }, { attempts and { 1, 1, 0, '', '', options } or nil }, false, false, false })
end

local taken = ARGV[4] == '1' and ARGV[6] == '0' and take_one()
if taken then
  return taken
end
