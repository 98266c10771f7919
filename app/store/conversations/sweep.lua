local page_rows, page_bytes = unpack(given)

local expired, dropped = redis.call('ZRANGEBYSCORE', EXPIRY, '-inf', now, 'LIMIT', 0, page_rows), 0
for _, address in ipairs(expired) do
  dropped = dropped + drop(address)
  if dropped >= page_bytes then return true end
end
return #expired == page_rows
