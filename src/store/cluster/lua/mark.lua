-- Marks jobs of this shard as being replaced by a push to another, or takes such marks away.
-- Arguments: the push's token, or '' to take marks away; then ids.
-- Result: true.
for i = 2, #ARGV do
  if ARGV[1] == '' then
    call('DEL', prefix .. 'leaving:' .. ARGV[i])
  else
    call('SET', prefix .. 'leaving:' .. ARGV[i], ARGV[1], 'EX', '600')
  end
end
return cmsgpack.pack(true)
