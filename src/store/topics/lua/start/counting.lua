local function add_to(counts, field, amount)
  if amount ~= 0 and call('HINCRBY', counts, field, amount) == 0 then
    call('HDEL', counts, field)
  end
end

-- Running totals start again each week, so that topics that fall out of use leave nothing behind.
local function add_to_total(field, amount)
  local totals = prefix .. 'totals'
  if try('HINCRBY', totals, field, amount) == tonumber(amount) and call('TTL', totals) < 0 then
    call('EXPIRE', totals, '604800')
  end
end
