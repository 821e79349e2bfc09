-- Counts the jobs of topics.
-- Arguments: 'exact' or 'now'; whether to add the activity (1 or 0); topics.
-- Result: false when the counts are to be exact and the caller is to call again; or for each topic
--   {{delayed, ready, reserved, dead, expired}, false or {age of the oldest ready job or false, done,
--   failed, idle consumers, controls}}.
local topics, lifetimes, budget = { unpack(ARGV, 3) }, lib.lifetimes, BATCH / 2

local function number_in(counts, field)
  return lib.records.count(call('HGET', prefix .. counts, field))
end

-- These drop expired and removed jobs from the front of a line, within the budget.
local function clear_list(topic)
  local id = call('LINDEX', ready_lists .. topic, '-1')
  while id and budget > 0 and not lifetimes.is_stored(buckets .. id, topic) do
    budget = budget - 1
    call('RPOP', ready_lists .. topic)
    lifetimes.count_skipped(topic, id)
    id = call('LINDEX', ready_lists .. topic, '-1')
  end
  if not id then
    call('UNLINK', prefix .. 'withdrawn:' .. topic)
  end
end

local function clear_ranked(topic)
  local line = prefix .. 'ranked:' .. topic
  local id = call('ZRANGE', line, '0', '0')[1]
  while id and budget > 0 and lib.ranked.record_of(id) and not lifetimes.is_stored(buckets .. id, false) do
    budget = budget - 1
    lib.ranked.delete(id, not topic_of(id))
    lib.ranked.commit()
    id = call('ZRANGE', line, '0', '0')[1]
  end
end

local function oldest_ready(topic)
  local oldest, ids = math.huge, call('LRANGE', ready_lists .. topic, -DATED, '-1')
  for i = #ids, 1, -1 do
    oldest = tonumber(try('HGET', buckets .. ids[i], 'due')) or oldest
    if oldest < math.huge then
      break
    end
  end
  for _, id in pairs(lib.ranked.first_ids(topic)) do
    local time = select(4, lib.records.ranked(lib.ranked.record_of(id))) or 0
    oldest = time > 0 and math.min(oldest, time) or oldest
  end
  return oldest < math.huge and math.max(now - oldest, 0)
end

local function activity(topic, ready)
  local idle = call('ZCOUNT', prefix .. 'idle:' .. topic, now, '+inf')
  local done, failed = number_in('totals', 'done:' .. topic), number_in('totals', 'failed:' .. topic)
  return { ready > 0 and oldest_ready(topic), done, failed, idle, lib.controls.of(topic) }
end

proceed_when_full()
local more = lib.promote.everything()
commit()
for _, topic in ipairs(more and {} or topics) do
  clear_list(topic)
  clear_ranked(topic)
end
conclude()
if (more or budget == 0 or not lib.recount()) and ARGV[1] == 'exact' then
  return cmsgpack.pack(false)
end

local results = {}
for i, topic in ipairs(topics) do
  local ready = math.max(call('LLEN', ready_lists .. topic) - number_in('withdrawn:' .. topic, ''), 0)
    + call('ZCARD', prefix .. 'ranked:' .. topic) + call('ZCARD', prefix .. 'behind:' .. topic)
  local counts = {
    number_in('delayed_counts', topic) + math.min(number_in('ranked_counts', topic), call('ZCARD', prefix .. 'ranked_pool')),
    ready,
    number_in('reserved_counts', topic),
    call('ZCARD', prefix .. 'dead:' .. topic),
    number_in('expired_counts', topic),
  }
  results[i] = { counts, ARGV[2] == '1' and activity(topic, ready) }
end
return cmsgpack.pack(results)
