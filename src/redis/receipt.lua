-- Makes a script safe to send twice: a repeated call gets its first answer and changes nothing.
-- Needs `prefix`. Takes ARGV[1] and ARGV[2].
local session, serial, last_arg = ARGV[1], ARGV[2], 2
local receipt = prefix .. 'receipt:' .. session
local RECEIPT_SECONDS = '300'

-- A receipt starts with one MessagePack byte and the twelve digits of its serial.
local answered = redis.pcall('GETRANGE', receipt, '1', '12')
if answered == serial then
  return redis.call('GET', receipt)
elseif type(answered) == 'string' and answered > serial and tonumber(answered) then
  return redis.error_reply('STALE the caller has moved on from this call')
end

local function answer(...)
  local packed = cmsgpack.pack(serial, ...)
  -- A full Redis refuses this only when the script wrote nothing, and then no receipt is needed.
  redis.pcall('SET', receipt, packed, 'EX', RECEIPT_SECONDS)
  return packed
end
