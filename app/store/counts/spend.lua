-- A page of spend. Labels and counters are stored in MessagePack, so joined they are the entries of a map.

local book, period, cursor, page_rows = unpack(given)
local following, fields = unpack(redis.call('HSCAN', key(book, period), cursor, 'COUNT', page_rows))
local MAP_32 = 0xdf
return {following, struct.pack('>BI4', MAP_32, #fields / 2) .. table.concat(fields)}
