-- Moves every stored time an hour into the past.
local call = redis.call
for key, hour in pairs({ job_pool = 3600, ranked_pool = 3600, alarms = 3600, leases = 3600000, recurring = 3600000 }) do
  for _, member in ipairs(call('ZRANGE', 'delayer:' .. key, 0, -1)) do
    call('ZINCRBY', 'delayer:' .. key, -hour, member)
  end
end
for _, id in ipairs(call('HKEYS', 'delayer:ranked_jobs')) do
  local topic, priority, key, time = cmsgpack.unpack(call('HGET', 'delayer:ranked_jobs', id))
  call('HSET', 'delayer:ranked_jobs', id, cmsgpack.pack(topic, priority, key, math.max(time - 3600, 0)))
end
for pattern, field in pairs({ ['job_bucket:*'] = { 'due', 3600 }, ['recurring:*'] = { 'last', 3600000 } }) do
  for _, key in ipairs(call('KEYS', 'delayer:' .. pattern)) do
    local time = call('HGET', key, field[1])
    if time then
      call('HSET', key, field[1], time - field[2])
    end
  end
end
for _, key in ipairs(call('KEYS', 'delayer:starts:*')) do
  for i, start in ipairs(call('LRANGE', key, 0, -1)) do
    call('LSET', key, i - 1, start - 3600000)
  end
end
for _, key in ipairs(call('KEYS', 'delayer:unique:*')) do
  call('PEXPIRE', key, call('PTTL', key) - 3600000)
end
