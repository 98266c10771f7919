-- ARGV[2] is each update's head and piece, one after the other. In `given`, their lengths stand for them.

local updates, terms = unpack(given)
local keep, max_bytes, lease, keep_without_key = unpack(terms)

sweep()
local total = total_bytes()
local total_before, taken = total, 0
local most = #updates > 0 and math.min(max_bytes, total + spare_bytes())

local function take(length)
  taken = taken + length
  return string.sub(ARGV[2], taken - length + 1, taken)
end

local function save(id, head_length, offset, piece_length, state, says_lost, has_output, is_found_by_id)
  local head, piece = take(head_length), take(piece_length)
  local answer, body = key('answer', id), key('body', id)
  local its_key, size, read_at, has_ended, is_lost, is_cancelled =
    unpack(redis.call('HMGET', answer, 'key', 'size', 'read_at', 'has_ended', 'is_lost', 'is_cancelled'))
  if not its_key then return {0, true, false, now} end
  size = tonumber(size)

  if not has_ended then
    local new = offset <= size and string.sub(piece, size - offset + 1) or ''
    local client, size_before = redis.call('HGET', CLIENTS, id), size
    is_lost = is_lost or says_lost or (#new > 0 and not fits(#new, most - total, client, size > 0))
    if not is_lost and #new > 0 then
      total, size = total + #new, size + #new
      is_lost = redis.call('APPEND', body, new) ~= size  -- The server may have evicted the body.
    end
    if is_lost then
      redis.call('DEL', body)
      total, size = total - size, 0
    end
    has_ended = state == 'ended' and (is_lost or size == offset + #piece)

    local fields = {'size', size, 'lease_until', now + lease}
    local changes = {head = #head > 0 and head, has_output = has_output, has_ended = has_ended, is_lost = is_lost}
    for name, value in pairs(changes) do
      if value then
        table.insert(fields, name)
        table.insert(fields, value == true and 1 or value)
      end
    end
    redis.call('HSET', answer, unpack(fields))
    redis.call('HSET', SIZES, id, size)
    add_to_share(client, size - size_before)
    local kept_for = (has_output or is_found_by_id) and keep or math.min(keep, keep_without_key)
    expire_in(has_ended and kept_for or lease + keep, id, its_key)
  end
  return {size, is_lost ~= false, is_cancelled ~= false, now - (tonumber(read_at) or 0)}
end

local receipts = {}
for i, update in ipairs(updates) do
  receipts[i] = save(unpack(update))
end
if total ~= total_before then redis.call('HSET', SIZES, 'total', whole(total)) end
return cmsgpack.pack(receipts)
