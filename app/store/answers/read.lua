-- Returns the pages' states with the lengths of their heads and pieces, and then all those bytes.

local places, page_bytes = unpack(given)

local function read(id, offset)
  local answer, body = key('answer', id), key('body', id)
  local head, size, lease_until, has_ended, is_lost =
    unpack(redis.call('HMGET', answer, 'head', 'size', 'lease_until', 'has_ended', 'is_lost'))
  if not head then return 'gone', '', '' end
  if is_lost or redis.call('STRLEN', body) ~= tonumber(size) then return 'lost', head, '' end
  if not has_ended then redis.call('HSET', answer, 'read_at', now) end
  local piece = redis.call('GETRANGE', body, offset, offset + page_bytes - 1)
  local state = has_ended and 'ended' or tonumber(lease_until) <= now and 'abandoned' or 'open'
  return offset + #piece >= tonumber(size) and state or 'open', head, piece
end

local pages, bytes = {}, {}
for i, place in ipairs(places) do
  local state, head, piece = read(unpack(place))
  pages[i], bytes[2 * i - 1], bytes[2 * i] = {state, #head, #piece}, head, piece
end
return {cmsgpack.pack(pages), table.concat(bytes)}
