-- The start of every script. ARGV[1] is its input in MessagePack, where a struct is an array of its fields.

local function key(...)
  return 'ssegate:' .. table.concat({...}, ':')
end

-- The server's clock, so that the replicas' clocks need not agree.
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local given = cmsgpack.unpack(ARGV[1])

-- Lua would write a large number with an exponent.
local function whole(number)
  return string.format('%.0f', number)
end

-- Anything bulky is stored only if it fits in this, since a server at its `maxmemory` takes no more spend.
local function spare_bytes()
  local memory = redis.pcall('INFO', 'memory')  -- The user may not be allowed to ask.
  local most = type(memory) == 'string' and tonumber(string.match(memory, '\nmaxmemory:(%d+)')) or 0
  if most == 0 then return math.huge end
  return most - math.min(128 * 2 ^ 20, most / 4) - tonumber(string.match(memory, '\nused_memory:(%d+)'))
end

-- `schema` is the version that a gateway needs to use the store, and `migrated` the one that the store has.
local versions = redis.call('MGET', key('schema'), key('migrated'))
local needed, version = tonumber(versions[1]) or 1, tonumber(versions[2]) or 1
if needed > SCHEMA_VERSION then
  return redis.error_reply('NEWERSCHEMA ' .. needed)
elseif version < SCHEMA_VERSION and not IS_MIGRATION then
  return redis.error_reply('OLDERSCHEMA ' .. version)
end
