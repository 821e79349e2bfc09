-- A shortcut for the commonest take: one job that has not run before. It reads first, and leaves all
-- else to take.lua, unwritten. Result: the job's id, body, topic's position, options, and the key of
-- a hash with the body if that is large.
repeat
  if wanted ~= 1 or was_idle or ARGV[last_arg + 1] and not deleted_from then
    break
  end
  local will_hold, leases, place = lease > 0, prefix .. 'leases', FIRST_LIST
  local ranked_jobs, controls, recurring = prefix .. 'ranked_jobs', prefix .. 'controls', prefix .. 'recurring'
  local id = try('LINDEX', ARGV[place], '-1')
  -- Programs that only pop have none of these keys, and need no clock.
  local is_bare = id and not will_hold and call('EXISTS', ranked_jobs, controls, recurring, mend_from, leases) == 0
  local has_rules = not is_bare and call('EXISTS', ranked_jobs, controls, recurring, mend_from) > 0

  -- In milliseconds, rounded up. As text it also gives seconds, with 'e-3' after it.
  local time
  if not is_bare then
    now = now or read_clock()
    time = milliseconds(now)
    if try('ZCOUNT', leases, '-inf', time) ~= 0 then
      break
    elseif not id and not has_rules and seek and try('ZCOUNT', pool, '-inf', time .. 'e-3') == 0 then
      place = seek(place + 1)
      id = try('LINDEX', ARGV[place], '-1')
    end
  end
  local topic = string.sub(ARGV[place], #ready_lists + 1)
  local replaces = deleted_from == topic and will_hold

  local line, key, rate, capped = nil, nil, 0, nil
  if has_rules then
    if call('EXISTS', prefix .. 'ranked_pool', prefix .. 'alarms', recurring, mend_from) > 0
      and (call('EXISTS', mend_from) > 0 or try('ZCOUNT', recurring, '-inf', time) ~= 0
        or try('ZCOUNT', prefix .. 'ranked_pool', '-inf', time .. 'e-3') ~= 0
        or try('ZCOUNT', prefix .. 'alarms', '-inf', time .. 'e-3') ~= 0) then
      break
    end

    local limits = try('HGET', controls, topic)
    if limits then
      local read, paused, jobs, period, cap = pcall(cmsgpack.unpack, limits)
      if not read or paused ~= false or type(jobs) ~= 'number' or type(period) ~= 'number' or type(cap) ~= 'number' then
        break
      end
      rate, capped = jobs, cap > 0 and will_hold or nil
      local start = rate > 0 and try('LINDEX', prefix .. 'starts:' .. topic, string.format('-%d', rate))
      if start and ((tonumber(start) or math.huge) + period) / 1000 > now
        or capped and (tonumber(call('HGET', prefix .. 'reserved_counts', topic)) or 0) - (replaces and 1 or 0) >= cap then
        break
      end
    end

    local first = call('ZRANGE', prefix .. 'ranked:' .. topic, '0', '0')[1]
    if first then
      local read, _, priority, its_key = pcall(cmsgpack.unpack, try('HGET', ranked_jobs, first))
      if not read or type(priority) ~= 'number' or type(its_key) ~= 'string' or its_key ~= '' and not will_hold
        or priority <= 0 and (id or try('ZCOUNT', pool, '-inf', time .. 'e-3') ~= 0) then
        break
      end
      id, line, key = first, prefix .. 'ranked:' .. topic, its_key
    end
  end
  if type(id) ~= 'string' or may_wake and not replaces then
    break
  end

  local bucket = buckets .. id
  local size = try('HSTRLEN', bucket, 'body')
  if type(size) ~= 'number' or size == 0 or not line and try('ZSCORE', pool, id)
    or will_hold and try('HEXISTS', prefix .. 'holds', id) ~= 0 then
    break
  end
  local large = may_set_aside and size > LARGE_BODY
  local stored_topic, body, attempts, expires = unpack(call('HMGET', bucket, 'topic', large and 'topic' or 'body', 'attempts', 'expires'))
  now = now or expires and read_clock()
  if stored_topic ~= (not line and topic) or attempts and attempts ~= '0' or expires and (tonumber(expires) or 0) <= now * 1000 then
    break
  end

  local options, body_key = attempts and call('HGET', bucket, 'options') or '', nil
  if line then
    call('ZREM', line, id)
    call('HDEL', ranked_jobs, id)
  else
    call('RPOP', ARGV[place])
  end
  if large then
    body, body_key = '', set_aside(bucket, 1)
  else
    call('DEL', bucket)
  end
  if will_hold then
    local token = session .. serial
    call('HSET', prefix .. 'holds', id, (attempts or key or capped or large)
      and cmsgpack.pack(token, topic, 1, 0, body_key, '', options, key, capped) or cmsgpack.pack(token, topic, 1, 0))
    call('HSET', prefix .. 'held_bodies', id, body)
    call('ZADD', leases, milliseconds(now + lease), id)
  else
    add_to_total('done:' .. topic, '1')
  end
  if deleted_from and not replaces then
    add_to(prefix .. 'reserved_counts', deleted_from, '-1')
  end
  if will_hold and not replaces then
    add_to(prefix .. 'reserved_counts', topic, '1')
  end
  if rate > 0 and call('RPUSH', prefix .. 'starts:' .. topic, time) > rate then
    call('LTRIM', prefix .. 'starts:' .. topic, -rate, '-1')
  end
  return answer(id, body, place - FIRST_LIST + 1, options, body_key or '')
until true
