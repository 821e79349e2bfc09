-- Reads a due time: seconds from now, or, when negative, a Unix time with its sign turned.
local function next_due()
  local value = tonumber(next_arg())
  return value < 0 and math.max(-value, now) or now + value
end
