-- Stores jobs, each replacing any job with its id.
-- Arguments: whether Redis evicts keys with an expiry (1 or 0); a count and that many ids; then for
-- each job a form, what the form announces, and the body.
--   's': the same terms as the job before
--   't': new terms: topic, due, lifetime in seconds (0: none), attempts so far, 'keep' or 'replace'
--   'S', 'T': likewise, with the key of a hash that holds the body in place of the body
-- Result: for each job, 0 when it is new, 1 when it replaced a delayed job, 2 when it was left out.
local evicts = next_arg() == '1'
local ids, keys = next_args(tonumber(next_arg())), {}
for i = 1, #ids do
  keys[i] = buckets .. ids[i]
end
local some_stored = call('EXISTS', unpack(keys)) > 0
local held = call('HMGET', holds, unpack(ids))

local results, seen = {}, {}
local topic, due, expiry, attempts, keep
for i, id in ipairs(ids) do
  local key, form = keys[i], next_arg()
  if form == 't' or form == 'T' then
    topic, due = next_arg(), next_due()
    local lifetime = tonumber(next_arg())
    expiry = lifetime > 0 and milliseconds(due + lifetime)
    attempts, keep = next_arg(), next_arg() == 'keep'
  end
  local body, staged = next_arg(), form == 'S' or form == 'T'

  results[i] = 0
  if held[i] or seen[id] or (some_stored and call('EXISTS', key) == 1) then
    if keep then
      results[i] = 2
    else
      if seen[id] then
        commit_waiting()
      end
      results[i] = withdraw(id) == 'delayed' and 1 or 0
    end
  end

  if results[i] ~= 2 then
    seen[id] = true
    if staged then
      call('RENAME', body, key)
      call('PERSIST', key)
      call('HSET', key, 'topic', topic)
    else
      call('HSET', key, 'topic', topic, 'body', body)
    end
    if attempts ~= '0' then
      call('HSET', key, 'attempts', attempts)
    end
    if expiry and evicts then
      call('HSET', key, 'expires', expiry)
    elseif expiry then
      call('PEXPIREAT', key, expiry)
    end
    schedule(id, topic, due)
  end
end

commit_holds()
commit_waiting()
announce_arrivals()
return answer(results)
