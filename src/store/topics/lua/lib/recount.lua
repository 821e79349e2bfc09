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
  local old, unattributed, same = call('HGETALL', delayed), lib.records.count(call('HGET', expired, '')), true
  for i = 1, #old, 2 do
    local topic, surplus = old[i], (tonumber(old[i + 1]) or 0) - number_in(recounted, old[i])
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

-- Returns true when the tally can be trusted, and otherwise does one batch of the recount.
return function()
  local score, done = lib.records.read('nn', call('GET', recount))
  if score then
    return continue_recount(score, done)
  end
  local size = call('ZCARD', pool)
  local trusted = size > BATCH and size == number_in(delayed, '') and call('EXISTS', drifted) == 0
  return trusted or continue_recount(-math.huge, 0)
end
