local addresses, keep, page_bytes = unpack(given)

local items, bytes, is_renewed = {}, 0, {}
for i, address in ipairs(addresses) do
  local response, item = unpack(redis.call('HMGET', key('item', address), 'response', 'item'))
  if response and not is_renewed[response] then is_renewed[response] = renew(response, keep) end
  items[i] = item or ''
  bytes = bytes + #items[i]
  if bytes >= page_bytes then break end
end
return items
