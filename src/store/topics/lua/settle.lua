-- Deletes, releases or buries reserved jobs.
-- Arguments: a count of jobs, then those of lib/settling.lua, which also gives the result.
local results = lib.settling(tonumber(next_arg()))
conclude()
return answer(results)
