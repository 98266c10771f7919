local address, keep, wants_turns, page = unpack(given)
local page_rows, page_bytes = unpack(page)

local turns, links, bytes = {}, 0, 0
while address ~= '' and links < page_rows and bytes < page_bytes do
  local previous = redis.call('HGET', key('response', address), 'previous')
  if not previous then break end
  if wants_turns then table.insert(turns, redis.call('HGET', key('response', address), 'turn')) end
  links, bytes, address = links + 1, bytes + renew(address, keep), previous
end
return links > 0 and {turns, address}
