local after, page = unpack(given)

local numbers = redis.call('ZRANGEBYSCORE', VERSIONS, '(' .. whole(after), '+inf', 'LIMIT', 0, page)
local records = #numbers > 0 and redis.call('HMGET', RECORDS, unpack(numbers)) or {}
local unchanged = redis.call('ZREVRANGEBYSCORE', VERSIONS, whole(after), '-inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
local totals = whole(tonumber(unchanged) or 0) .. ',' .. whole(redis.call('HLEN', RECORDS))
return '[[' .. table.concat(records, ',') .. '],' .. totals .. ']'
