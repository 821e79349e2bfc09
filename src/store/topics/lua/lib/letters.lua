-- Dead letters.
local letters = {}
local by_id = prefix .. 'dead_ids'

-- The hash of a letter.
function letters.key(topic, name)
  return prefix .. 'dead_letter:' .. key_name(topic, name)
end

-- A name and a key for a new letter. An id can die more than once, and no letter may overwrite another.
function letters.new(topic, id, token)
  local name = call('EXISTS', letters.key(topic, id)) == 0 and id or id .. '#' .. token
  return name, letters.key(topic, name)
end

-- The index sorts as text, so that an id's letters stand together, by time of death.
local function index_entry(id, time, place)
  return string.format('%d:', #id) .. id .. string.format('%020.7f', time) .. place
end

function letters.file(topic, id, name)
  local time = lib.waiting.tick(now)
  call('ZADD', prefix .. 'dead:' .. topic, time, name)
  call('SADD', prefix .. 'dead_topics', topic)
  call('ZADD', by_id, '0', index_entry(id, time, cmsgpack.pack(topic, name)))
end

function letters.unfile(topic, id, name)
  local dead = prefix .. 'dead:' .. topic
  call('ZREM', by_id, index_entry(id, call('ZSCORE', dead, name) or 0, cmsgpack.pack(topic, name)))
  call('ZREM', dead, name)
  if call('EXISTS', dead) == 0 then
    call('SREM', prefix .. 'dead_topics', topic)
  end
end

-- The topic and name of the id's latest letter, if it has one in the index.
function letters.latest(id)
  local first = index_entry(id, 0, '')
  local entry = call('ZREVRANGEBYLEX', by_id, '[' .. index_entry(id, 1e11, ''), '[' .. first, 'LIMIT', '0', '1')[1]
  return lib.records.read('ss', string.sub(entry or '', #first + 1))
end

return letters
