-- A shortcut for the commonest push: plain jobs on the same terms, whose ids are new and who wake
-- nobody. It comes before the functions that push.lua needs, and leaves all else to it, unwritten.
local job_count = tonumber(ARGV[4])
local run = 4 + 2 * job_count
local delay = tonumber(ARGV[run + 3])
local is_simple, options = ARGV[run + 5] == '', false
if not is_simple then
  local attempts, window, stored, staged, priority = cmsgpack.unpack(ARGV[run + 5])
  is_simple, options = attempts == 0 and (window or 0) == 0 and not staged and not priority, stored ~= '' and stored
end
if ARGV[run + 1] == ARGV[4] and is_simple and delay >= 0 then
  local topic, lifetime, keys, results = ARGV[run + 2], tonumber(ARGV[run + 4]), {}, {}
  local held, plain = try('HMGET', prefix .. 'holds', unpack(ARGV, 5, 4 + job_count)), true
  for i = 1, job_count do
    keys[i], results[i], plain = buckets .. ARGV[4 + i], 0, plain and held[i] == false
  end
  plain = plain and call('EXISTS', unpack(keys)) == 0

  local dated = 0
  if plain and delay > 0 then
    local state = call('MGET', prefix .. 'recount', prefix .. 'timekeeper')
    local alarm = state[2] and tonumber((select(3, pcall(cmsgpack.unpack, state[2]))))
    plain = not state[1] and (alarm == false or alarm and alarm <= now + delay)
    if plain then
      -- A microsecond apart, and never a whole second. Lua writes integers far faster than fractions.
      local entries, start = {}, (now + delay) * 1e6
      for i = 1, job_count do
        entries[2 * i - 1], entries[2 * i] = string.format('%d5e-7', start + i), ARGV[4 + i]
      end
      local added = try('ZADD', pool, unpack(entries))
      plain = type(added) == 'number'
      if plain then
        try('HINCRBY', prefix .. 'delayed_counts', topic, ARGV[4])
        try('HINCRBY', prefix .. 'delayed_counts', '', ARGV[4])
      end
      if plain and added < job_count then
        try('HINCRBY', prefix .. 'expired_counts', '', job_count - added)
      end
    end
  elseif plain then
    dated = job_count > 1 and call('EXISTS', prefix .. 'ranked_jobs') == 0 and DATED or 1
    plain = call('EXISTS', prefix .. 'idle:' .. topic) == 0
      and try('SISMEMBER', prefix .. 'ready_topics', topic) == 1
      and try('ZCOUNT', pool, '-inf', string.format('%d5e-7', now * 1e6)) == 0
      and type(try('LPUSH', ready_lists .. topic, unpack(ARGV, 5, 4 + job_count))) == 'number'
  end

  if plain then
    local expiry = lifetime > 0 and string.format('%d', math.ceil((now + delay + lifetime) * 1000))
    for i = 1, job_count do
      if dated > 0 and (job_count - i) % dated == 0 then
        call('HSET', keys[i], 'topic', topic, 'body', ARGV[4 + job_count + i], 'due', string.format('%de-6', now * 1e6))
      else
        call('HSET', keys[i], 'topic', topic, 'body', ARGV[4 + job_count + i])
      end
      if options then
        call('HSET', keys[i], 'attempts', '0', 'options', options)
      end
      if expiry and ARGV[3] == '1' then
        call('HSET', keys[i], 'expires', expiry)
      elseif expiry then
        call('PEXPIREAT', keys[i], expiry)
      end
    end
    return answer(results)
  end
end
