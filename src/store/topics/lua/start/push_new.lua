-- A shortcut for the commonest push: jobs on the same terms whose ids are new and who wake nobody,
-- be they plain, or one ranked job. It leaves all else to push.lua, which may find some of the
-- job's entries written, and writes them again.
repeat
  local count = tonumber(ARGV[3])
  local topic = ARGV[4 + 2 * count]
  local length, evicts, delay, lifetime, attempts, window, options, staged, priority, key = cmsgpack.unpack(ARGV[5 + 2 * count])
  if length < count or (attempts or 0) > 0 or (window or 0) > 0 or priority and count > 1 then
    break
  end

  local id, keys, is_new = ARGV[4], { buckets .. ARGV[4] }, true
  if count == 1 then
    is_new = try('HEXISTS', prefix .. 'holds', id) == 0
  else
    local held = try('HMGET', prefix .. 'holds', unpack(ARGV, 4, 3 + count))
    for i = 1, count do
      keys[i], is_new = buckets .. ARGV[3 + i], is_new and held[i] == false
    end
  end
  if not is_new or call('EXISTS', delay == 0 and keys[1] or prefix .. 'recount', unpack(keys)) > 0
    or priority and try('HEXISTS', prefix .. 'ranked_jobs', id) ~= 0 then
    break
  end

  now = read_clock()
  local due = delay < 0 and math.max(-delay, now) or now + delay
  -- Times are a microsecond apart, and never a whole second. Lua writes integers far faster than fractions.
  local score, dated = string.format('%d5e-7', due * 1e6 + 1), 0
  local its_pool = priority and prefix .. 'ranked_pool' or pool
  if due > now then
    local timekeeper = try('GET', prefix .. 'timekeeper')
    if timekeeper and (tonumber((select(3, pcall(cmsgpack.unpack, timekeeper)))) or math.huge) > due then
      break
    end
    local added
    if count == 1 then
      added = try('ZADD', its_pool, score, id)
    else
      local entries = {}
      for i = 1, count do
        entries[2 * i - 1], entries[2 * i] = string.format('%d5e-7', due * 1e6 + i), ARGV[3 + i]
      end
      added = try('ZADD', pool, unpack(entries))
    end
    if type(added) ~= 'number' then
      break
    elseif priority then
      try('HINCRBY', prefix .. 'ranked_counts', topic, '1')
    else
      local counts = prefix .. 'delayed_counts'
      try('HINCRBY', counts, topic, ARGV[3])
      try('HINCRBY', counts, '', ARGV[3])
      if added < count then
        try('HINCRBY', prefix .. 'expired_counts', '', count - added)
      end
    end
  elseif call('EXISTS', prefix .. 'idle:' .. topic) > 0 or try('SISMEMBER', prefix .. 'ready_topics', topic) ~= 1
    or try('ZCOUNT', its_pool, '-inf', score) ~= 0 then
    break
  elseif priority then
    local name = key ~= '' and key_name(topic, key)
    local owner = name and try('HGET', prefix .. 'key_owners', name)
    if owner and (type(owner) ~= 'string'
      or try('HEXISTS', prefix .. 'ranked_jobs', owner) ~= 1 and try('HEXISTS', prefix .. 'holds', owner) ~= 1) then
      break
    end
    local place = try('INCR', prefix .. 'ranked_place')
    if type(place) ~= 'number' then
      break
    elseif owner then
      place = string.format('%d', place)
      if try('ZADD', prefix .. 'lane:' .. name, place, id) ~= 1 or try('ZADD', prefix .. 'behind:' .. topic, place, id) ~= 1 then
        break
      end
    elseif try('ZADD', prefix .. 'ranked:' .. topic, string.format('%d', place % PLACES - priority * PLACES), id) ~= 1 then
      break
    elseif name then
      call('HSET', prefix .. 'key_owners', name, id)
    end
  else
    dated = count > 1 and call('EXISTS', prefix .. 'ranked_jobs') == 0 and DATED or 1
    if type(try('LPUSH', ready_lists .. topic, unpack(ARGV, 4, 3 + count))) ~= 'number' then
      break
    end
  end

  if priority then
    call('HSET', prefix .. 'ranked_jobs', id, cmsgpack.pack(topic, priority, key, tonumber(score)))
  end
  local expiry = lifetime > 0 and milliseconds(due + lifetime)
  for i = 1, count do
    local bucket, body = keys[i], ARGV[3 + count + i]
    if staged then
      call('RENAME', body, bucket)
      if not priority then
        call('HSET', bucket, 'topic', topic)
      end
    elseif priority then
      call('HSET', bucket, 'body', body)
    else
      call('HSET', bucket, 'topic', topic, 'body', body)
    end
    if dated > 0 and (count - i) % dated == 0 then
      call('HSET', bucket, 'due', score)
    end
    if options and options ~= '' then
      call('HSET', bucket, 'attempts', '0', 'options', options)
    end
    if expiry and evicts then
      call('HSET', bucket, 'expires', expiry)
    elseif expiry then
      call('PEXPIREAT', bucket, expiry)
    end
  end
  return answer(false)
until true
