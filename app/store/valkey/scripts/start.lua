-- The start of every script. ARGV[1] is its input in MessagePack, where a struct is an array of its fields.

local function key(...)
  return 'ssegate:' .. table.concat({...}, ':')
end

local version = redis.call('GET', key('schema'))
if not version then
  redis.call('SET', key('schema'), SCHEMA_VERSION)
elseif tonumber(version) > SCHEMA_VERSION then
  return redis.error_reply('NEWERSCHEMA ' .. version)
end

-- The server's clock, so that the replicas' clocks need not agree.
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local given = cmsgpack.unpack(ARGV[1])

-- Lua would write a large number with an exponent.
local function whole(number)
  return string.format('%.0f', number)
end
