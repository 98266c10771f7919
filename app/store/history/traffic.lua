local width, starts = unpack(given)

local slots = {}
for at, start in ipairs(starts) do
  local fields, counts = redis.call('HGETALL', slot_key(width, start)), {}
  for field = 1, #fields, 2 do counts[fields[field]] = tonumber(fields[field + 1]) end
  slots[at] = counts
end
return cmsgpack.pack(slots)
