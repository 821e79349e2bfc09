-- What every script of this store starts with. KEYS[1] is the queue's list; its other keys extend that name.
local list = KEYS[1]
local prefix, mend_from = list .. ':', nil
local delayed, reserved, idle = prefix .. 'delayed', prefix .. 'reserved', prefix .. 'idle'
local done = prefix .. 'done'
