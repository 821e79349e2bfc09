-- Makes a script safe to send twice: a repeated call gets its first answer and changes nothing.
-- Needs `call` and `prefix`. Takes ARGV[1] and ARGV[2]; `next_arg` reads the ones after them.
local session, serial = ARGV[1], ARGV[2]
local receipt = prefix .. 'receipt:' .. session
local RECEIPT_SECONDS = '300'

-- A receipt starts with one MessagePack byte and the twelve digits of its serial.
local answered = redis.pcall('GETRANGE', receipt, '1', '12')
if answered == serial then
  return call('GET', receipt)
elseif tonumber(answered) and answered > serial then
  return redis.error_reply('STALE the caller has moved on from this call')
end

local last_arg = 2
local function next_arg()
  last_arg = last_arg + 1
  return ARGV[last_arg]
end

local function next_args(count)
  last_arg = last_arg + count
  return { unpack(ARGV, last_arg - count + 1, last_arg) }
end

local function answer(reply)
  local packed = cmsgpack.pack(serial, reply)
  -- A full Redis refuses this only when the script wrote nothing, and then no receipt is needed.
  redis.pcall('SET', receipt, packed, 'EX', RECEIPT_SECONDS)
  return packed
end
