-- Retries or deletes dead letters.
-- Arguments: 'retry' or 'delete', the topic, names.
-- Result: for each name, whether it was done. A letter is not retried over a live job with its id.
local verb, topic, results = next_arg(), next_arg(), {}

local function retry(id, letter)
  local bucket, options = buckets .. id, call('HGET', letter, 'options')
  local priority, key = lib.ranked.rank_in(options)
  -- Clears what an expired job with this id left behind.
  lib.withdraw.delete(id)
  call('RENAME', letter, bucket)
  call('HDEL', bucket, 'id', 'topic', 'attempts', 'failures', 'error')
  if options then
    call('HSET', bucket, 'attempts', '0')
  end
  if priority then
    lib.ranked.schedule(id, topic, priority, key, now)
  else
    call('HSET', bucket, 'topic', topic)
    lib.waiting.schedule(id, topic, now)
  end
end

for name in next_arg do
  local letter = lib.letters.key(topic, name)
  local id = call('HGET', letter, 'id')
  local done = id and (verb == 'delete'
    or call('EXISTS', buckets .. id) + call('HEXISTS', prefix .. 'holds', id) == 0)
  if done then
    lib.letters.unfile(topic, id, name)
    if verb == 'delete' then
      call('UNLINK', letter)
    else
      retry(id, letter)
    end
  end
  results[#results + 1] = done
end
conclude()
return answer(results)
