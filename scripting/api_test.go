package scripting

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"moonbase/datatypes/resp"
)

func TestEachMentionOfAStringCountsWhenLuaHandsItOver(t *testing.T) {
	r := NewRuntime(Options{})
	r.SetMemoryLimit(1 << 20)
	host := answering(func(resp.Reply) { t.Error("the command ran") })
	for _, use := range []string{
		"redis.call('RPUSH', 'k', unpack(t))",
		"redis.pcall('RPUSH', 'k', unpack(t))",
		"redis.acl_check_cmd('DEL', unpack(t))",
		"redis.log(redis.LOG_WARNING, unpack(t))",
		"table.concat(t)",
		"cjson.encode(t)",
		"cmsgpack.pack(t)",
		"cmsgpack.pack(unpack(t))",
		"struct.pack(string.rep('s', #t), unpack(t))",
		"string.format(string.rep('%s', #t), unpack(t))",
		"string.gsub(string.rep('x', #t), 'x', s)",
	} {
		body := "local s, t = string.rep('x', 2^16), {} for i = 1, 100 do t[i] = s end " + use + " return 1"
		assert.Equal(t, ran{err: ErrMemory}, eval(t, r, host, body), use)
	}
}
