-- Reads the arguments after `last_arg`, in turn. Needs `now`, to read a due time.
local function next_arg()
  last_arg = last_arg + 1
  return ARGV[last_arg]
end

local function next_args(count)
  last_arg = last_arg + count
  return { unpack(ARGV, last_arg - count + 1, last_arg) }
end

-- Seconds from now, or, when negative, a Unix time with its sign turned.
local function due_time(argument)
  argument = tonumber(argument)
  return argument < 0 and math.max(-argument, now) or now + argument
end
