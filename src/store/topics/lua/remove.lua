-- Cancels jobs, and ends their unique windows.
-- Arguments: ids.
-- Result: for each, whether there was a job.
local results, windows = {}, {}
for id in next_arg do
  results[#results + 1] = lib.withdraw.delete(id) ~= nil
  windows[#results] = prefix .. 'unique:' .. id
end
call('DEL', unpack(windows))
conclude()
return answer(results)
