-- Deletes the jobs that still bear a push's mark.
-- Arguments: the push's token, then ids.
-- Result: for each, whether that deleted a delayed job.
local token, results = next_arg(), {}
for id in next_arg do
  local mark = prefix .. 'leaving:' .. id
  local marked = call('GET', mark) == token and call('DEL', mark) == 1
  results[#results + 1] = marked and lib.withdraw.delete(id) == 'delayed'
end
conclude()
return answer(results)
