-- Puts plain jobs into the pool or a ready list.
local waiting = {}

-- The step between the scores of one batch: the finest that a double keeps until the year 2106.
waiting.TICK = 2 ^ -21

local pool_entries, pool_changes, pool_times, for_ready, ready_times = {}, {}, {}, {}, {}
local earliest, ticks, pool_is_behind = math.huge, 0, nil

-- A time just after `due`, and after those given before.
function waiting.tick(due)
  ticks = ticks + 1
  -- A whole second marks a job of an original client.
  if (due + ticks * waiting.TICK) % 1 == 0 then
    ticks = ticks + 1
  end
  return due + ticks * waiting.TICK
end

-- Notes that a job of `topic` entered (1) or left (-1) the pool.
function waiting.tally(topic, due, change)
  pool_changes[topic] = (pool_changes[topic] or 0) + change
  local n = #pool_times
  pool_times[n + 1], pool_times[n + 2], pool_times[n + 3] = topic, due, change
end

local function add_to_pool(id, topic, due)
  due = waiting.tick(due)
  local n = #pool_entries
  pool_entries[n + 1], pool_entries[n + 2] = due, id
  earliest = math.min(earliest, due)
  waiting.tally(topic, due, 1)
end

-- Lines a job up for `enqueue`.
function waiting.line_up(id, topic, due)
  local ids = for_ready[topic]
  if ids then
    ids[#ids + 1] = id
  else
    for_ready[topic] = { id }
  end
  ready_times[id] = due
end

function waiting.schedule(id, topic, due)
  if due <= now then
    if pool_is_behind == nil then
      pool_is_behind = call('ZRANGEBYSCORE', pool, '-inf', now, 'LIMIT', '0', '1')[1] ~= nil
    end
    -- Skipping the pool is safe only when it holds no job that fell due first.
    if not pool_is_behind then
      return waiting.line_up(id, topic, waiting.tick(now))
    end
  end
  add_to_pool(id, topic, math.max(due, now))
end

-- Whether any of a topic's jobs are due and wait.
function waiting.has_ready(topic)
  return call('EXISTS', ready_lists .. topic, prefix .. 'ranked:' .. topic, prefix .. 'behind:' .. topic) > 0
end

-- Each new name pays for checking two old ones, which keeps the set near the number of topics in use.
function waiting.register(names)
  local topics = prefix .. 'ready_topics'
  local added = names[1] and call('SADD', topics, unpack(names)) or 0
  if added > 0 then
    for _, other in ipairs(call('SRANDMEMBER', topics, 2 * added)) do
      if not waiting.has_ready(other) then
        call('SREM', topics, other)
      end
    end
  end
end

-- Writes the jobs that are lined up. `side` is LPUSH for the back of the line and RPUSH for its front.
function waiting.enqueue(side)
  if not next(for_ready) then
    return
  end
  -- Ranked jobs take their turns among these by time, so each needs its own then.
  local dated = (rawget(lib, 'ranked') or call('EXISTS', prefix .. 'ranked_jobs') == 1) and 1 or DATED
  local topics = {}
  for topic, ids in pairs(for_ready) do
    call(side, ready_lists .. topic, unpack(ids))
    for i = side == 'LPUSH' and #ids or 0, 1, -dated do
      call('HSET', buckets .. ids[i], 'due', ready_times[ids[i]])
    end
    topics[#topics + 1] = topic
    lib.idle.expect(topic, #ids)
  end
  for_ready = {}
  waiting.register(topics)
end

local function commit_tallies(recount)
  local counts, total = prefix .. 'delayed_counts', 0
  for topic, change in pairs(pool_changes) do
    add_to(counts, topic, change)
    total = total + change
  end
  add_to(counts, '', total)
  local horizon = recount and lib.records.read('nn', recount)
  if horizon then
    for i = 1, #pool_times, 3 do
      if pool_times[i + 1] < horizon then
        add_to(prefix .. 'recounted', pool_times[i], pool_times[i + 2])
        add_to(prefix .. 'recounted', '', pool_times[i + 2])
      end
    end
  end
  pool_changes, pool_times = {}, {}
end

function waiting.commit()
  waiting.enqueue('LPUSH')
  if pool_entries[1] then
    -- An entry that was there already belonged to a job that expired in the pool.
    local overwritten = #pool_entries / 2 - call('ZADD', pool, unpack(pool_entries))
    add_to(prefix .. 'expired_counts', '', overwritten)
    pool_entries = {}
  end
  if pool_times[1] then
    local state = call('MGET', prefix .. 'recount', prefix .. 'timekeeper')
    commit_tallies(state[1])
    if state[2] then
      lib.idle.set_alarm(earliest, state[2])
    end
  end
end

return waiting
