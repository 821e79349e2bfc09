-- The hash of a dead letter. The length keeps topic "a:b" apart from topic "a".
local function letter_key(topic, name)
  return prefix .. 'dead_letter:' .. #topic .. ':' .. topic .. ':' .. name
end
