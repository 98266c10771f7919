-- What the scripts for responses share. They follow the rules of sqlite.py.
--
--   response:ADDRESS         a hash of `previous`, `turn`, `details`, and the addresses of its `items`
--   item:ADDRESS             a hash of the `item` and its `response`
--   response-expiry          the addresses, by when they expire
--   response-expiry:CLIENT   the same for one client
--   response-sizes           a hash of each response's size and client, and the `total`
--   response-clients         the clients, by the bytes that they hold
--
-- The first two expire by themselves. The others hold no content, and are swept so that the sums stay true.

local EXPIRY, SIZES, CLIENTS = key('response-expiry'), key('response-sizes'), key('response-clients')

local function size_and_client(address)
  local size, client = string.match(redis.call('HGET', SIZES, address) or '0 ', '^(%d+) (.*)')
  return tonumber(size), client
end

local function each_item(address, action)
  for item in string.gmatch(redis.call('HGET', key('response', address), 'items') or '', '%S+') do
    -- A vendor may give an id twice, and then the item is the later response's.
    if redis.call('HGET', key('item', item), 'response') == address then action(key('item', item)) end
  end
end

-- Returns its size.
local function renew(address, keep)
  local milliseconds, size, client = whole(math.ceil(keep * 1000)), size_and_client(address)
  redis.call('PEXPIRE', key('response', address), milliseconds)
  each_item(address, function(item) redis.call('PEXPIRE', item, milliseconds) end)
  redis.call('ZADD', EXPIRY, now + keep, address)
  redis.call('ZADD', key('response-expiry', client), now + keep, address)
  return size
end

-- Returns its size.
local function drop(address)
  local size, client = size_and_client(address)
  each_item(address, function(item) redis.call('DEL', item) end)
  redis.call('DEL', key('response', address))
  redis.call('ZREM', EXPIRY, address)
  redis.call('ZREM', key('response-expiry', client), address)
  if size > 0 then
    redis.call('HDEL', SIZES, address)
    if redis.call('HINCRBY', SIZES, 'total', whole(-size)) <= 0 then redis.call('HDEL', SIZES, 'total') end
    if tonumber(redis.call('ZINCRBY', CLIENTS, -size, client)) <= 0 then redis.call('ZREM', CLIENTS, client) end
  end
  return size
end
