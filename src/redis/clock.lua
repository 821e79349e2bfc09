-- Unix seconds.
local function read_clock()
  local clock = redis.call('TIME')
  return clock[1] + clock[2] / 1e6
end
