-- Retries or deletes dead letters.
-- Arguments: 'retry' or 'delete', the topic, names.
-- Result: for each name, whether it was done. A letter is not retried over a live job with its id.
local verb, topic, results = next_arg(), next_arg(), {}
for name in next_arg do
  local letter = letter_key(topic, name)
  local id = call('HGET', letter, 'id')
  local done = id and (verb == 'delete'
    or call('EXISTS', buckets .. id) + call('HEXISTS', prefix .. 'holds', id) == 0)
  if done then
    call('ZREM', prefix .. 'dead:' .. topic, name)
    if verb == 'delete' then
      call('UNLINK', letter)
    else
      call('RENAME', letter, buckets .. id)
      call('HDEL', buckets .. id, 'id', 'attempts', 'failures', 'error')
      call('HSET', buckets .. id, 'topic', topic)
      schedule(id, topic, now)
    end
  end
  results[#results + 1] = done
end
commit_waiting()
announce_arrivals()
return answer(results)
