package main

// family is the commands of one data type. Its lines are requests, or several
// with "; " between them that leave the data as they found it. In a word, @ is
// the name of a random collection, # and ? are the numbers of two random items,
// and & is how many items a collection has.
type family struct {
	name string
	// fill adds item # to collection @, and then finish completes the collection.
	fill, finish string
	// calls take about the same time at any size, and whole go through every item.
	calls, whole []string
}

var families = []family{
	{name: "string", fill: "SET @:# " + value32 + "; SET @:n# #", calls: []string{
		"GET @:#", "SET @:# " + value32, "SET @:t# v NX PX 60000", "SET @:t# v EX 60 GET", "SETEX @:t# 60 v", "GETEX @:# PERSIST",
		"SETNX @:new# v; GETDEL @:new#", "MGET @:# @:? @:n# @:n?", "MSET @:n# 1 @:n? 2", "INCRBY @:n# 2", "INCRBYFLOAT @:f# 0.5",
		"APPEND @:new# text; DEL @:new#", "STRLEN @:#", "GETRANGE @:# 4 12", "SETRANGE @:# 4 text", "LCS @:# @:? LEN",
	}},
	{name: "key", fill: "SET @:# v EX 9999", calls: []string{
		"EXISTS @:#", "TYPE @:#", "PEXPIRE @:# 9999000", "PTTL @:#", "PERSIST @:#; EXPIRE @:# 9999", "RENAME @:# @to; RENAME @to @:#",
		"COPY @:# @to; UNLINK @to", "DUMP @:#", "OBJECT ENCODING @:#", "SCAN 0", "SCAN 0 MATCH *7 COUNT 100", "RANDOMKEY", "DBSIZE", "TIME",
	}, whole: []string{"KEYS *77"}},
	{name: "hash", fill: "HSET @ f# #", calls: []string{
		"HGET @ f#", "HMGET @ f# f?", "HSET @ f# ?", "HSET @ f# 1 f? 2", "HSETNX @ new# v; HDEL @ new#", "HINCRBY @ f# 1",
		"HINCRBYFLOAT @ float 0.5", "HEXISTS @ f#", "HLEN @", "HRANDFIELD @", "HRANDFIELD @ 5 WITHVALUES", "HSCAN @ 0",
	}, whole: []string{"HGETALL @", "HKEYS @", "COPY @ @to REPLACE", "DUMP @"}},
	{name: "hash with deadlines", fill: "HSET @ f# #; HEXPIRE @ 9999 FIELDS 1 f#", calls: []string{
		"HGET @ f#", "HTTL @ FIELDS 1 f#", "HPEXPIRE @ 9999000 FIELDS 1 f#", "HSETEX @ EX 9999 FIELDS 1 f# ?",
		"HPERSIST @ FIELDS 1 f#; HGETEX @ EX 9999 FIELDS 1 f#", "HSETEX @new EX 99 FIELDS 2 a 1 b 2; DEL @new",
	}, whole: []string{"HGETALL @", "COPY @ @to REPLACE", "DUMP @"}},
	{name: "list", fill: "RPUSH @ e#", calls: []string{
		"LPUSH @ new; LPOP @", "RPUSH @ new; RPOP @", "RPUSH @ a b c; RPOP @ 3", "LMOVE @ @ LEFT RIGHT; RPOPLPUSH @ @", "LPUSH @ new; BLPOP @ 1",
		"LPUSH @ new; LREM @ 1 new", "LPUSH @ new; LTRIM @ 1 -1", "LINSERT @ AFTER e1 new; LREM @ 1 new", "LINDEX @ #", "LSET @ -2 e#",
		"LRANGE @ 0 9", "LLEN @",
	}, whole: []string{"LRANGE @ 0 -1", "LPOS @ none", "LREM @ 0 none", "COPY @ @to REPLACE", "DUMP @"}},
	{name: "set", fill: "SADD @ m#; SADD @b m?", calls: setCalls("m"), whole: wholeSetCalls},
	{name: "integer set", fill: "SADD @ #; SADD @b ?", calls: setCalls(""), whole: wholeSetCalls},
	{name: "sorted set", fill: "ZADD @ # m#; ZADD @b 0 m?", calls: []string{
		"ZADD @ ? m#", "ZADD @ ? new#; ZREM @ new#", "ZINCRBY @ 1 m#; ZINCRBY @ -1 m#", "ZADD @ 0 new; ZPOPMIN @",
		"ZADD @ 0 new; ZREMRANGEBYSCORE @ -inf 0", "ZADD @ 0 new; ZREMRANGEBYRANK @ 0 0", "ZSCORE @ m#", "ZMSCORE @ m# m?", "ZRANK @ m#", "ZCARD @", "ZCOUNT @ # +inf",
		"ZRANGE @ 0 9 WITHSCORES", "ZREVRANGE @ 0 9", "ZRANGEBYSCORE @ # +inf LIMIT 0 10", "ZRANGEBYLEX @b [m# + LIMIT 0 10",
		"ZRANGESTORE @to @ 0 9", "ZRANDMEMBER @ 5", "ZSCAN @ 0",
	}, whole: []string{"ZRANGE @ 0 -1 WITHSCORES", "ZUNIONSTORE @to 2 @ @b", "ZINTER 2 @ @b", "ZDIFF 2 @ @b", "COPY @ @to REPLACE", "DUMP @"}},
	{name: "stream", fill: "XADD @ #-0 f #; XADD @b * f #", finish: "XGROUP CREATE @ g 0; XREADGROUP GROUP g c STREAMS @ >; XGROUP CREATE @ h 0", calls: []string{
		"XADD @b MAXLEN & * f #", "XADD @b * f #; XTRIM @b MAXLEN ~ &", "XLEN @", "XRANGE @ # + COUNT 10", "XREVRANGE @ + - COUNT 10",
		"XREAD COUNT 10 STREAMS @ #", "XGROUP SETID @ h #-0; XREADGROUP GROUP h c COUNT 1 STREAMS @ >", "XACK @ g #-0; XCLAIM @ g c 0 #-0 FORCE",
		"XPENDING @ g", "XPENDING @ g # + 10", "XAUTOCLAIM @ g c 0 # COUNT 10", "XINFO STREAM @",
	}, whole: []string{"XRANGE @ - +", "COPY @ @to REPLACE", "DUMP @"}},
	{name: "geo", fill: "GEOADD @ 13.# 52.? m#", calls: []string{
		"GEOADD @ 13.# 52.? m#", "GEOPOS @ m#", "GEODIST @ m# m?", "GEOHASH @ m#", "GEOSEARCH @ FROMMEMBER m# BYRADIUS 100 m ASC",
		"GEOSEARCH @ FROMLONLAT 13.# 52.? BYBOX 200 200 m WITHDIST",
	}},
	{name: "bitmap", fill: "SETBIT @ #0 1; SETBIT @b ?0 1; SETBIT @zeros #0 0", calls: []string{
		"SETBIT @ # 1; SETBIT @ # 0", "GETBIT @ #", "BITFIELD @ INCRBY u8 # 1 GET i16 ?", "BITCOUNT @ 0 99",
	}, whole: []string{"BITCOUNT @", "BITPOS @zeros 1", "BITOP AND @to @ @b", "BITOP OR @to @ @b @zeros", "BITOP XOR @to @ @b", "BITOP NOT @to @", "GET @", "DUMP @"}},
	{name: "hyperloglog", fill: "PFADD @ #; PFADD @b b#", calls: []string{
		"PFADD @ #", "PFADD @new # ?; DEL @new", "PFCOUNT @", "PFCOUNT @ @b", "PFMERGE @to @ @b", "PFMERGE @to @; PFCOUNT @to",
	}},
	{name: "sort", fill: "RPUSH @ ?; SET @:# ?", whole: []string{
		"SORT @", "SORT @ ALPHA DESC LIMIT 0 10", "SORT @ BY @:* GET @:* STORE @to",
	}},
}

// standardFamilies are the standard commands that keep collections. The peers have none of them.
var standardFamilies = []family{
	{name: "rwlock", fill: "RWLOCK.ACQUIRE @ r# READ 9999000", calls: []string{
		"RWLOCK.ACQUIRE @ new# READ 30000; RWLOCK.RELEASE @ new#", "RWLOCK.EXTEND @ r# 9999000", "RWLOCK.ACQUIRE @ writer WRITE 30000",
	}},
	{name: "semaphore", fill: "SEMAPHORE.ACQUIRE @ o# & 9999000", calls: []string{
		"SEMAPHORE.RELEASE @ o#; SEMAPHORE.ACQUIRE @ o# & 9999000", "SEMAPHORE.ACQUIRE @ new & 30000",
	}},
	{name: "queue", fill: "QUEUE.PUSH @ job UNIQUE u# ATTEMPTS 1000000000 BACKOFF 1 1", calls: []string{
		"QUEUE.PUSH @ job UNIQUE u#", "QUEUE.POP @ 1", "QUEUE.POP @ 1 COUNT 4", "QUEUE.LEN @", "QUEUE.DEAD @ 10",
	}},
	{name: "stock", fill: "HSET @ buyer:b# 1", finish: "HSET @ stock:left 1000", calls: []string{
		"STOCK.BUY @ new#; STOCK.REFUND @ new#", "STOCK.LEFT @",
	}},
	{name: "bloom", fill: "BF.ADD @ i#", calls: []string{"BF.ADD @ i#", "BF.EXISTS @ none#", "BF.MEXISTS @ i# i?"}},
}

func setCalls(prefix string) []string {
	member, absent := prefix+"#", prefix+"-#"
	return []string{
		"SADD @ " + member, "SADD @ " + absent + "; SREM @ " + absent, "SISMEMBER @ " + member, "SMISMEMBER @ " + member + " " + absent,
		"SMOVE @ @to " + member + "; SMOVE @to @ " + member, "SADD @new " + member + " " + absent + "; SPOP @new; SPOP @new", "SCARD @", "SRANDMEMBER @", "SRANDMEMBER @ 5", "SSCAN @ 0",
	}
}

var wholeSetCalls = []string{"SMEMBERS @", "SINTER @ @b", "SINTERCARD 2 @ @b", "SUNIONSTORE @all @ @b", "SDIFF @ @b", "COPY @ @all REPLACE", "DUMP @"}
