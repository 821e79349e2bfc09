-- Extends leases.
-- Arguments: the lease in seconds, then an id and a token for each job.
-- Result: for each, whether the token still holds the job.
local until_time, results = milliseconds(now + ARGV[1]), {}
proceed_when_full()
for i = 2, #ARGV, 2 do
  local hold = call('HGET', prefix .. 'holds', ARGV[i])
  local held = hold and cmsgpack.unpack(hold) == ARGV[i + 1]
  if held then
    call('ZADD', prefix .. 'leases', until_time, ARGV[i])
  end
  results[#results + 1] = held
end
return cmsgpack.pack(results)
