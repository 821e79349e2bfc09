-- Changes a topic's controls.
-- Arguments: the topic, then pairs of a position in lib/controls.lua's list and a number for it.
-- Result: that list.
local topic = next_arg()
local controls, changed = lib.controls.of(topic), false
for position in next_arg do
  local value = tonumber(next_arg())
  controls[tonumber(position)], changed = position ~= '1' and value or value == 1, true
end
if changed then
  proceed_when_full()
  lib.controls.set(topic, unpack(controls))
end
conclude()
return answer(controls)
