-- The first of `topics`, from `first` on, that has jobs in line, or else the last. Found by halving.
local lists, lines

local function keys_of(topics, family)
  local keys = {}
  for i, topic in ipairs(topics) do
    keys[i] = family .. topic
  end
  return keys
end

return function(topics, first, with_ranked)
  lists = lists or keys_of(topics, ready_lists)
  lines = lines or with_ranked and keys_of(topics, prefix .. 'ranked:')
  local last = #topics
  while first < last do
    local middle = math.floor((first + last) / 2)
    if call('EXISTS', unpack(lists, first, middle)) > 0 or lines and call('EXISTS', unpack(lines, first, middle)) > 0 then
      last = middle
    else
      first = middle + 1
    end
  end
  return first
end
