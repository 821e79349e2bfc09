-- Stores jobs, each replacing any job with its id.
-- Arguments: a count, that many ids and that many bodies; then for each run of like jobs its topic and,
--   in MessagePack: its length, whether Redis evicts keys with an expiry, the due time, the lifetime in
--   seconds (0: none) and, unless they are plain, attempts so far, the unique window in seconds or nil,
--   the stored options, whether each body is the key of a hash that holds it, and a ranked job's
--   priority (else nil) and key.
-- Result: for each job, 0 when it is new, 1 when it replaced a delayed job, 2 when it was left out.
--   start/push_new.lua gives false, for all new.
local count = tonumber(next_arg())
local ids, bodies, keys = next_args(count), next_args(count), {}
for i = 1, count do
  keys[i] = buckets .. ids[i]
end
local some_stored = call('EXISTS', unpack(keys)) > 0
local held = call('HMGET', prefix .. 'holds', unpack(ids))

local storing, results, seen, run_end = lib.storing, {}, {}, 0
local topic, terms, length, last_packed
local function read_terms(run_length, evicts, due, ...)
  length, terms = run_length, storing.terms(evicts, due_time(due), ...)
end

for i, id in ipairs(ids) do
  if i > run_end then
    topic = next_arg()
    local packed = next_arg()
    if packed ~= last_packed then
      read_terms(cmsgpack.unpack(packed))
    end
    run_end, last_packed = run_end + length, packed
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
