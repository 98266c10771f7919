local number, old_version, holder, is_revoked, record = unpack(given)

if tonumber(redis.call('ZSCORE', VERSIONS, whole(number))) ~= old_version then return 0 end
if is_revoked then redis.call('SREM', HOLDERS, holder) end
save(whole(number), record)
return 1
