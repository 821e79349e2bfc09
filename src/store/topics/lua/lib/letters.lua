-- Dead letters.
local letters = {}
local by_id = prefix .. 'dead_ids'

-- The hash of a letter. The length keeps topic "a:b" apart from topic "a".
function letters.key(topic, name)
  return prefix .. 'dead_letter:' .. #topic .. ':' .. topic .. ':' .. name
end

-- A name and a key for a new letter. An id can die more than once, and no letter may overwrite another.
function letters.new(topic, id, token)
  local name = call('EXISTS', letters.key(topic, id)) == 0 and id or id .. '#' .. token
  return name, letters.key(topic, name)
end

function letters.file(topic, id, name)
  call('ZADD', prefix .. 'dead:' .. topic, lib.waiting.tick(now), name)
  call('SADD', prefix .. 'dead_topics', topic)
  call('HSET', by_id, id, cmsgpack.pack(topic, name))
end

function letters.unfile(topic, id, name)
  call('ZREM', prefix .. 'dead:' .. topic, name)
  if call('EXISTS', prefix .. 'dead:' .. topic) == 0 then
    call('SREM', prefix .. 'dead_topics', topic)
  end
  if call('HGET', by_id, id) == cmsgpack.pack(topic, name) then
    call('HDEL', by_id, id)
    if name ~= id and call('EXISTS', letters.key(topic, id)) == 1 then
      call('HSET', by_id, id, cmsgpack.pack(topic, id))
    end
  end
end

-- The topic and name of the id's latest letter, if it has one in the index.
function letters.latest(id)
  return cmsgpack.unpack(call('HGET', by_id, id) or '')
end

return letters
