local after, page = unpack(given)

local numbers = redis.call('ZRANGEBYSCORE', VERSIONS, '(' .. whole(after), '+inf', 'LIMIT', 0, page)
local records = #numbers > 0 and redis.call('HMGET', RECORDS, unpack(numbers)) or {}
local totals = whole(latest_version()) .. ',' .. whole(redis.call('HLEN', RECORDS))
return '[[' .. table.concat(records, ',') .. '],' .. totals .. ']'
