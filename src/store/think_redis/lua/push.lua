-- Stores payloads.
-- Arguments: the due time, a count, and that many payloads.
-- Result: that of `schedule`.
local due = due_time(next_arg())
return answer(schedule(due, next_args(tonumber(next_arg()))))
