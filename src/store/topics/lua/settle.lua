-- Deletes, releases or buries reserved jobs.
-- Arguments and result: those of lib/settling.lua.
local results = lib.settling()
conclude()
return answer(results)
