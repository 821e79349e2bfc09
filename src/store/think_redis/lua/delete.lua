-- Deletes reserved jobs: the common case of move.lua, which needs no clock.
-- Arguments: members of the reserved set.
-- Result: for each, whether it was there.
local results = {}
for member in next_arg do
  results[#results + 1] = call('ZREM', reserved, member) == 1
end
return answer(results)
