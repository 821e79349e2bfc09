-- Stores payloads.
-- Arguments: the due time, a count, and that many payloads.
-- Result: true.
local due = due_time(next_arg())
schedule(due, next_args(tonumber(next_arg())))
return answer(true)
