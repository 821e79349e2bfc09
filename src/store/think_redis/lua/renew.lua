-- Extends leases.
-- Arguments: the lease in seconds, then reserved members.
-- Result: for each, whether it is still reserved.
local results = {}
-- A deletion first, so that a full Redis takes the rest.
call('DEL', prefix .. 'none')
for i = 2, #ARGV do
  results[i - 1] = call('ZADD', reserved, 'XX', 'CH', now + ARGV[1], ARGV[i]) == 1
end
return cmsgpack.pack(results)
