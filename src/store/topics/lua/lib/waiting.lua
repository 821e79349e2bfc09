-- Puts stored jobs into the pool or a ready list. Changes are gathered, and written by
-- `commit_waiting`, so that a batch costs a few commands.

-- The step between the scores of one batch: the finest that a double keeps until the year 2106.
local TICK = 2 ^ -21

local pool_entries, for_ready, arrivals = {}, {}, {}
local pool_changes, pool_times = {}, {}
local earliest, ticks, pool_is_behind = math.huge, 0, nil

-- Notes that a job of `topic` entered (1) or left (-1) the pool.
local function tally(topic, due, change)
  pool_changes[topic] = (pool_changes[topic] or 0) + change
  local n = #pool_times
  pool_times[n + 1], pool_times[n + 2], pool_times[n + 3] = topic, due, change
end

local function add_to_pool(id, topic, due)
  ticks = ticks + 1
  -- A whole second marks a job of an original client.
  if (due + ticks * TICK) % 1 == 0 then
    ticks = ticks + 1
  end
  due = due + ticks * TICK
  local n = #pool_entries
  pool_entries[n + 1], pool_entries[n + 2] = due, id
  earliest = math.min(earliest, due)
  tally(topic, due, 1)
end

local function schedule(id, topic, due)
  if due <= now then
    if pool_is_behind == nil then
      pool_is_behind = call('ZRANGEBYSCORE', pool, '-inf', now, 'LIMIT', '0', '1')[1] ~= nil
    end
    -- Skipping the pool is safe only when it holds no job that fell due first.
    if not pool_is_behind then
      return append(for_ready, topic, id)
    end
  end
  add_to_pool(id, topic, math.max(due, now))
end

-- `side` is LPUSH for the back of the line and RPUSH for its front.
local function enqueue(side, groups)
  for topic, ids in pairs(groups) do
    if type(try(side, ready_lists .. topic, unpack(ids))) == 'number' then
      arrivals[topic] = (arrivals[topic] or 0) + #ids
    else
      -- Foreign data has the list's key. The jobs wait in the pool until it is gone.
      for _, id in ipairs(ids) do
        add_to_pool(id, topic, now + 60)
      end
    end
  end
end

local function commit_tallies(recount)
  local counts, total = prefix .. 'delayed_counts', 0
  for topic, change in pairs(pool_changes) do
    add_to(counts, topic, change)
    total = total + change
  end
  add_to(counts, '', total)
  if recount then
    local horizon = cmsgpack.unpack(recount)
    for i = 1, #pool_times, 3 do
      if pool_times[i + 1] < horizon then
        add_to(prefix .. 'recounted', pool_times[i], pool_times[i + 2])
        add_to(prefix .. 'recounted', '', pool_times[i + 2])
      end
    end
  end
  pool_changes, pool_times = {}, {}
end

local function commit_waiting()
  if next(for_ready) then
    enqueue('LPUSH', for_ready)
    for_ready = {}
  end
  if pool_entries[1] then
    -- An entry that was there already belonged to a job that expired in the pool.
    local overwritten = #pool_entries / 2 - call('ZADD', pool, unpack(pool_entries))
    add_to(prefix .. 'expired_counts', '', overwritten)
    pool_entries = {}
  end
  if pool_times[1] then
    local state = call('MGET', prefix .. 'recount', timekeeper)
    commit_tallies(state[1])
    if state[2] then
      local consumer, alarm = cmsgpack.unpack(state[2])
      if earliest < alarm then
        appoint(consumer, earliest)
        wake(consumer)
      end
    end
  end
end

-- Last in a script, so that nobody is woken for a job that the script itself took.
local function announce_arrivals()
  for topic, jobs in pairs(arrivals) do
    wake_consumers(topic, jobs)
  end
end
