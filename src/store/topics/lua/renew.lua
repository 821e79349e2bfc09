-- Extends leases.
-- Arguments: the lease in seconds, then an id and a token for each job.
-- Result: for each, whether the token still holds the job, or the key of a job that was removed.
local until_time, results = milliseconds(now + ARGV[1]), {}
proceed_when_full()
for i = 2, #ARGV, 2 do
  local id, token = ARGV[i], ARGV[i + 1]
  local hold = call('HGET', prefix .. 'holds', id)
  local leased = lib.records.hold(hold) == token and id
    or call('HEXISTS', prefix .. 'lingering', token .. id) == 1 and token .. id
  if leased then
    call('ZADD', prefix .. 'leases', until_time, leased)
  end
  results[#results + 1] = leased ~= false
end
return cmsgpack.pack(results)
