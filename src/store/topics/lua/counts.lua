-- Counts the jobs of topics.
-- Arguments: topics.
-- Result: false when the caller is to call again, or for each topic
--   {delayed, ready, reserved, dead, expired}.
--
-- The pool mixes all topics, and an index would cost every job a quarter more memory. So scripts
-- keep a tally, and the pool is recounted, a batch a call, when original clients or expiry have
-- changed it behind the tally's back. The field '' of a tally is its total.
local delayed, expired = prefix .. 'delayed_counts', prefix .. 'expired_counts'
local recount, recounted, drifted = prefix .. 'recount', prefix .. 'recounted', prefix .. 'drifted'

local function number_in(counts, field)
  return tonumber(call('HGET', counts, field)) or 0
end

-- Jobs that expired in the pool are the ones that a topic's tally has too many of.
local function adopt_recount()
  local old, unattributed, same = call('HGETALL', delayed), number_in(expired, ''), true
  for i = 1, #old, 2 do
    local topic, surplus = old[i], old[i + 1] - number_in(recounted, old[i])
    same = same and surplus == 0
    local share = topic ~= '' and math.min(surplus, unattributed) or 0
    if share > 0 then
      add_to(expired, topic, share)
      unattributed = unattributed - share
    end
  end
  call('HDEL', expired, '')
  add_to(prefix .. 'anomalies', 'expired_in_unknown_topic', unattributed)
  same = same and #old / 2 == call('HLEN', recounted)
  call('DEL', delayed, recount, drifted)
  if call('EXISTS', recounted) == 1 then
    call('RENAME', recounted, delayed)
  end
  -- Changes by original clients can cancel out in the total, so trust returns only after a clean count.
  if not same then
    call('SET', drifted, '1')
  end
end

-- Counts one batch from the cursor: a score, and how many entries with that score are done.
local function continue_recount(score, done)
  local start = (score > -math.huge and call('ZCOUNT', pool, '-inf', string.format('(%.17g', score)) or 0) + done
  local entries, found = call('ZRANGE', pool, start, start + BATCH, 'WITHSCORES'), { [''] = 0 }
  for i = 1, math.min(#entries, 2 * BATCH), 2 do
    local topic = topic_of(entries[i])
    found[''] = found[''] + 1
    if topic and topic ~= '' then
      found[topic] = (found[topic] or 0) + 1
    end
  end
  for topic, jobs in pairs(found) do
    add_to(recounted, topic, jobs)
  end
  local following = entries[2 * BATCH + 2]
  if not following then
    adopt_recount()
    return true
  end
  local before = call('ZCOUNT', pool, '-inf', '(' .. following)
  call('SET', recount, cmsgpack.pack(tonumber(following), start + BATCH - before))
  return false
end

local function tally_is_current()
  local cursor, size = call('GET', recount), call('ZCARD', pool)
  if cursor then
    return continue_recount(cmsgpack.unpack(cursor))
  end
  local trusted = size > BATCH and size == number_in(delayed, '') and call('EXISTS', drifted) == 0
  return trusted or continue_recount(-math.huge, 0)
end

local function is_gone(id, topic)
  return topic_of(id) ~= topic or expire_if_past(buckets .. id, call('HGET', buckets .. id, 'expires'))
end

-- Drops ids of expired and removed jobs from the front of the lists. Returns false when some are left.
local function clear_fronts()
  local budget = BATCH / 2
  for _, topic in ipairs(ARGV) do
    local id = call('LINDEX', ready_lists .. topic, '-1')
    while id and is_gone(id, topic) do
      if budget == 0 then
        return false
      end
      budget = budget - 1
      call('RPOP', ready_lists .. topic)
      count_skipped(topic, id)
      id = call('LINDEX', ready_lists .. topic, '-1')
    end
    if not id then
      call('UNLINK', prefix .. 'withdrawn:' .. topic)
    end
  end
  return true
end

proceed_when_full()
local more = reclaim()
more = promote() or more
commit_holds()
commit_waiting()
announce_arrivals()
if more or not clear_fronts() or not tally_is_current() then
  return cmsgpack.pack(false)
end

local results = {}
for i, topic in ipairs(ARGV) do
  results[i] = {
    math.max(number_in(delayed, topic), 0),
    math.max(call('LLEN', ready_lists .. topic) - number_in(prefix .. 'withdrawn:' .. topic, ''), 0),
    number_in(prefix .. 'reserved_counts', topic),
    call('ZCARD', prefix .. 'dead:' .. topic),
    number_in(expired, topic),
  }
end
return cmsgpack.pack(results)
