local its_key = redis.call('HGET', key('answer', given), 'key')
if its_key then
  expire_in(0, given, its_key)
  sweep()
end
