-- Deletes, releases or buries reserved jobs. See lib/settle.lua for the arguments and the result.
local results = settle()
commit_holds()
announce_arrivals()
return answer(results)
