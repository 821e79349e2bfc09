-- Gives waiting jobs another due time. One that is due already, and is to be due now, keeps its place.
-- Arguments: the due time, then ids.
-- Result: for each, whether there was such a job.
local due, results, seen = next_due(), {}, {}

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

proceed_when_full()
for id in next_arg do
  local bucket, topic = buckets .. id, topic_of(id)
  local record = not topic and lib.ranked.record_of(id)
  record = lib.records.ranked(record) and record
  local stored = (topic or record) and lib.lifetimes.is_stored(bucket, topic) or false
  if stored and not seen[id] then
    (topic and move_plain or move_ranked)(id, bucket, topic or record)
  end
  results[#results + 1], seen[id] = stored, true
end
conclude()
return answer(results)
