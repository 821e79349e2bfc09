-- Gives waiting jobs another due time. One that is due already, and is to be due now, keeps its place.
-- Arguments: the due time, then ids.
-- Result: for each, whether there was such a job.
local due, results, seen = due_time(next_arg()), {}, {}

-- A shortcut for the commonest move: one delayed job with an expiry stays delayed.
local function move_within_pool(id)
  local old_due, left = tonumber(call('ZSCORE', pool, id)) or now, call('PTTL', buckets .. id)
  if due <= now or old_due <= now or left < 0 or not topic_of(id) or call('EXISTS', prefix .. 'recount') == 1 then
    return false
  end
  -- As in start/push_new.lua.
  call('ZADD', pool, string.format('%d5e-7', due * 1e6 + 1), id)
  call('PEXPIREAT', buckets .. id, milliseconds(now + left / 1000 + due - old_due))
  if due < old_due then
    lib.idle.set_alarm(due)
  end
  return true
end

local function move_life(bucket, old_due)
  lib.lifetimes.extend(bucket, due - math.max(old_due or now, now))
  call('HDEL', bucket, 'due')
end

local function move_plain(id, bucket, topic)
  local old_due = tonumber(call('ZSCORE', pool, id))
  if due > now or (old_due or now) > now then
    lib.withdraw.unlist(id, topic, old_due)
    move_life(bucket, old_due)
    lib.waiting.schedule(id, topic, due)
  end
end

local function move_ranked(id, bucket, record)
  local topic, priority, key = cmsgpack.unpack(record)
  if due > now or (tonumber(call('ZSCORE', prefix .. 'ranked_pool', id)) or now) > now then
    -- A job that has run keeps its key, as it does through a retry.
    local has_run = (tonumber(call('HGET', bucket, 'attempts')) or 0) > 0
    move_life(bucket, lib.ranked.unlist(id, has_run) or nil)
    lib.ranked.schedule(id, topic, priority, key, due)
  end
end

local function move(id)
  local bucket, topic = buckets .. id, topic_of(id)
  local record = not topic and lib.ranked.record_of(id)
  record = lib.records.ranked(record) and record
  local stored = (topic or record) and lib.lifetimes.is_stored(bucket, topic) or false
  if stored and not seen[id] then
    (topic and move_plain or move_ranked)(id, bucket, topic or record)
  end
  return stored
end

proceed_when_full()
for id in next_arg do
  results[#results + 1], seen[id] = #ARGV == 4 and move_within_pool(id) or move(id), true
end
conclude()
return answer(results)
