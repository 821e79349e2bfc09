-- Stores jobs, each replacing any job with its id.
-- Arguments: whether Redis evicts keys with an expiry (1 or 0); a count, that many ids and that many
--   bodies; then for each run of like jobs: its length, topic, due, lifetime in seconds (0: none), and
--   '' or, in MessagePack: attempts so far, the unique window in seconds or nil, the stored options,
--   whether each body is the key of a hash that holds it, and a ranked job's priority (else nil) and key.
-- Result: for each job, 0 when it is new, 1 when it replaced a delayed job, 2 when it was left out.
local evicts, count = next_arg() == '1', tonumber(next_arg())
local ids, bodies, keys = next_args(count), next_args(count), {}
for i = 1, count do
  keys[i] = buckets .. ids[i]
end
local some_stored = call('EXISTS', unpack(keys)) > 0
local held = call('HMGET', prefix .. 'holds', unpack(ids))

local storing, results, seen, run_end = lib.storing, {}, {}, 0
local topic, terms, last_lifetime, last_extras
for i, id in ipairs(ids) do
  if i > run_end then
    run_end, topic = run_end + next_arg(), next_arg()
    local due, lifetime, extras = next_due(), next_arg(), next_arg()
    if lifetime ~= last_lifetime or extras ~= last_extras or due ~= terms.due then
      terms = storing.terms(evicts, due, tonumber(lifetime), cmsgpack.unpack(extras))
      last_lifetime, last_extras = lifetime, extras
    end
  end
  if seen[id] then
    commit()
  end
  local taken = held[i] or seen[id] or (some_stored and call('EXISTS', keys[i]) == 1)
  results[i] = storing.push(id, keys[i], topic, bodies[i], terms, taken)
  seen[id] = true
end
conclude()
return answer(results)
