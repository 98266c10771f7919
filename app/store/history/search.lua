-- Returns the position to go on from, which is empty at the end, and what it has found.
local texts, before, wanted, scan = unpack(given)

local function matches(entry)
  for _, text in ipairs(texts) do
    if not string.find(entry, text, 1, true) then return false end
  end
  return true
end

local entries = redis.call('ZREVRANGEBYLEX', ENTRIES, '(' .. before, '-', 'LIMIT', 0, scan)
local found = {}
for _, entry in ipairs(entries) do
  if #found < wanted and matches(entry) then
    found[#found + 1] = {position_of(entry), redis.call('HGET', LINES, position_of(entry))}
  end
end
return cmsgpack.pack({#entries == scan and position_of(entries[scan]) or '', found})
