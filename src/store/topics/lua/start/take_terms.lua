-- Reads what take.lua is asked for. ARGV[FIRST_LIST] to ARGV[last_list] are the ready lists.
local may_set_aside, wanted, lease, was_idle, will_wait, topic_count = cmsgpack.unpack(ARGV[3])
local FIRST_LIST, last_list = 4, 3 + topic_count
last_arg = last_list

-- Where in ARGV the first list with jobs is, from `first` on, or else the last. Found by halving.
-- `lines` has the topics' ranked lines at the same places, where those count too.
local seek = topic_count > 1 and function(first, lines)
  local last = last_list
  while first < last do
    local middle = math.floor((first + last) / 2)
    if try('EXISTS', unpack(ARGV, first, middle)) > 0 or lines and try('EXISTS', unpack(lines, first, middle)) > 0 then
      last = middle
    else
      first = middle + 1
    end
  end
  return first
end

-- Keeps the large body of the call's `nth` job out of Lua by moving its hash aside, and returns the
-- new key. A popped one stays as long as its receipt, or until the session's next one takes its key.
local function set_aside(bucket, nth)
  local key = prefix .. 'body:' .. session .. (lease > 0 and serial or '') .. ':' .. nth
  call('RENAME', bucket, key)
  call('HDEL', key, 'expires', 'due')
  if lease > 0 then
    call('PERSIST', key)
  else
    call('EXPIRE', key, RECEIPT_SECONDS)
  end
  return key
end
