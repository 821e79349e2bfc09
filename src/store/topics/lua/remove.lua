-- Cancels jobs.
-- Arguments: ids.
-- Result: for each, whether there was a job.
local results = {}
for id in next_arg do
  results[#results + 1] = withdraw(id) ~= nil
end
commit_holds()
commit_waiting()
return answer(results)
