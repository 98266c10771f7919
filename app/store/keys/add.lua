local id, digest, holder, record = unpack(given)

local owner = redis.call('HGET', DIGESTS, digest)
if owner then return owner == id and 'added' or 'digest_taken' end
if redis.call('SADD', HOLDERS, holder) == 0 then return 'name_taken' end
redis.call('HSET', DIGESTS, digest, id)
save(whole(redis.call('HLEN', RECORDS) + 1), record)
return 'added'
