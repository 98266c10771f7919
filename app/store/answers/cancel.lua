if redis.call('EXISTS', key('answer', given)) == 1 then
  redis.call('HSET', key('answer', given), 'is_cancelled', 1)
end
