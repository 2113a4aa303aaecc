//go:build interop

package stdlib_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/scripting/lua/vm/vmtest"
)

func startRedis(t *testing.T) *redis.Client {
	socket := filepath.Join(t.TempDir(), "redis.sock")
	server := exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"),
		"--port", "0", "--unixsocket", socket, "--save", "", "--dir", t.TempDir())
	require.NoError(t, server.Start(), "install Redis 8, or set REDIS_SERVER to its redis-server")
	t.Cleanup(func() {
		assert.NoError(t, server.Process.Kill())
		assert.Error(t, server.Wait())
	})
	require.Eventually(t, func() bool { _, err := os.Stat(socket); return err == nil }, 10*time.Second, 10*time.Millisecond)
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: socket})
	t.Cleanup(func() { client.Close() })
	return client
}

// prelude defines show, which prints values exactly, and tables in a fixed order.
const prelude = `local function show(...)
	local out = {}
	for i = 1, select('#', ...) do
		local v = select(i, ...)
		local text = type(v)
		if text == 'number' then text = string.format('%.17g', v)
		elseif text == 'string' then text = string.format('%q', v)
		elseif text == 'boolean' then text = tostring(v)
		elseif text == 'table' then
			local fields = {}
			for key, item in pairs(v) do table.insert(fields, show(key, item)) end
			table.sort(fields)
			text = '{' .. table.concat(fields, ';') .. '}'
		end
		out[i] = text
	end
	return table.concat(out, ',')
end
local function all(iterator)
	local out = {}
	for a, b in iterator do table.insert(out, show(a, b)) end
	return out
end
local function after(f, t, ...) return show(pcall(f, t, ...)), t end
local function json(setting, value, f, input)
	local module = cjson.new()
	return module[setting](value), module[f](input)
end
`

type generator struct{ *rand.Rand }

// pick returns one of the space-separated choices.
func (g generator) pick(choices string) string {
	list := strings.Split(choices, " ")
	return list[g.IntN(len(list))]
}

// text returns a Lua literal of up to most choices.
func (g generator) text(most int, choices string) string {
	text := ""
	for range g.IntN(most + 1) {
		text += g.pick(choices)
	}
	return "'" + text + "'"
}

func (g generator) list(most int, item func() string) string {
	items := make([]string, g.IntN(most+1))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ",")
}

func (g generator) number() string {
	return g.pick(`0 1 -1 2 3 -3 5 7.9 0.5 -2.5 1.5 10 -32 -33 127 128 -128 -129 255 256 65535 65536 -32769 99999.5 ` +
		`2^31 -2^31 2^32+3 2^53 2^63 -2^63 2^64 1e14 1e15 1e100 1e-5 0.0001 123456.789 1/3 1/0 -1/0 0/0 tonumber('-0') '12'`)
}

func (g generator) index() string { return g.pick("nil 0 1 1 2 3 4 -1 -2 -9 9 2.7 '2'") }

func (g generator) subject() string {
	return g.text(8, `a a a b b A 1 2 ( ) \032 - ] % ^ . \000 \200 \n " \r`)
}

func (g generator) pattern() string {
	return g.text(6, `a a b . . %a %d %s %W %z %p % * * + + - - ? ( ) () (a) (.) (%w+) [ ] [ab] [^a] [a-] [%d-b] ^ $ %1 %2 %b() %b %f[%w] %f \000`)
}

func (g generator) value(depth int) string {
	switch g.IntN(3 + 2*min(depth, 1)) {
	case 0:
		return g.number()
	case 1:
		return g.text(4, `a / \\ " \000 \031 \127 \200 \n abcdefghijklmnopqrstuvwxyz`)
	case 2:
		return g.pick("true false cjson.null type {}")
	case 3:
		return "{" + g.list(5, func() string { return g.value(depth - 1) }) + "}"
	}
	// One field only, since the order of several is not defined.
	return fmt.Sprintf("{[%s]=%s}", g.pick("'k' 1 2 10 11 0 1.5 2^31 true"), g.value(depth-1))
}

func (g generator) structFormat() string {
	return g.text(4, `b B h H i I l L T i3 I7 i9 i33 f d c c2 c0 s x > < ! !4 !3 \032 y ?`)
}

func (g generator) jsonText() string {
	return g.text(7, `[ [ ] ] { } , , : "a": "a" " \\ "\\n\\/" "\\u00e9" "\\ud83d\\ude00" "\\ud83d" "\\u12" "\\x" `+
		`1 0 - + . e 12.5 1e3 0x 0x1F p1 inf Infinity NaN true false null \032 \000 [1,2] {"k":[null]}`)
}

func (g generator) packed() string {
	return g.text(7, `\000 \000 \1 \2 a \255 \128 \129 \144 \145 \146 \161 \192 \193 \194 \196 \202 \203 \204 \205 \207 \208 \209 \211 `+
		`\217 \218 \220 \222 \0\0\0\1 \255\255\255\255`)
}

// calls lists ways to make the arguments of a pcall.
func (g generator) calls() map[string]func() string {
	f := fmt.Sprintf
	anything := func() string { return g.value(0) }
	items := func() string { return "{" + g.list(9, func() string { return g.pick("1 2 3 4 5 6 7") }) + "}" }
	return map[string]func() string{
		"arguments": func() string {
			return g.pick(`string.byte string.char string.len string.lower string.upper string.reverse string.sub string.find `+
				`string.gsub string.format table.concat table.getn table.maxn table.remove table.setn table.foreach table.foreachi `+
				`table.sort math.abs math.ceil math.floor math.fmod math.frexp math.ldexp math.max math.min math.modf math.deg `+
				`math.rad math.sqrt math.log math.exp math.atan2 bit.tobit bit.bnot bit.band bit.bor bit.bxor bit.lshift `+
				`bit.rshift bit.arshift bit.rol bit.ror bit.bswap bit.tohex cjson.decode cmsgpack.unpack_one `+
				`cjson.new().encode_sparse_array cjson.new().encode_number_precision cjson.new().decode_max_depth`) +
				strings.TrimSuffix(","+g.list(3, []func() string{anything, g.number}[g.IntN(2)]), ",")
		},
		"slice": func() string {
			return f("string.%s,%s,%s,%s", g.pick("sub byte rep"), g.subject(), g.index(), g.index())
		},
		"find": func() string {
			return f("string.%s,%s,%s,%s", g.pick("find match"), g.subject(), g.pattern(), g.index())
		},
		"gmatch": func() string { return f("function() return all(string.gmatch(%s,%s)) end", g.subject(), g.pattern()) },
		"gsub": func() string {
			return f("string.gsub,%s,%s,%s,%s", g.subject(), g.pattern(),
				g.pick("'' 'x' '%0%0' '<%1>' '%2' '%%' '%' 5 {a=1,b=false,A={}} show"), g.pick("nil nil 0 2"))
		},
		"format": func() string {
			return f("string.format,'<%%'..%s..'%s>',%s", g.text(3, `- + \032 # 0`),
				strings.ReplaceAll(g.pick("_ _ 1 8 25")+g.pick("_ _ . .0 .3 .17 .99 .100"), "_", "")+g.pick("d i u o x X e E f g G c s q a"),
				[]func() string{g.number, g.number, g.subject}[g.IntN(3)]())
		},
		"table": func() string {
			return f("after,table.%s,%s,%s", g.pick("insert remove"), items(), g.index()+g.pick(" ,'v'"))
		},
		"concat": func() string { return f("table.concat,%s,'-',%s,%s", items(), g.index(), g.index()) },
		"sort": func() string {
			return f("after,table.sort,%s,function(a,b) return %s end", items(),
				g.pick("tostring(a)>tostring(b) tostring(a)<=tostring(b) a~=b true a%3<b%3 a>b tonumber(a)<tonumber(b)"))
		},
		"random": func() string {
			return f("function() math.randomseed(%s) return math.random(), math.random(%s) end", g.number(), g.list(2, g.number))
		},
		"encode": func() string {
			return f("json,%s,'encode',%s", g.pick(`'encode_invalid_numbers',true 'encode_invalid_numbers','null' `+
				`'encode_sparse_array','on' 'encode_number_precision',3 'encode_max_depth',2`), g.value(3))
		},
		"decode": func() string {
			return f("json,%s,'decode',%s", g.pick(`'decode_invalid_numbers',false 'decode_max_depth',2`), g.jsonText())
		},
		"pack":          func() string { return f("cmsgpack.pack,%s,%s", g.value(3), g.number()) },
		"unpack":        func() string { return f("cmsgpack.unpack,%s", g.packed()) },
		"unpack_limit":  func() string { return f("cmsgpack.unpack_limit,%s,%s,%s", g.packed(), g.index(), g.index()) },
		"struct.size":   func() string { return "struct.size," + g.structFormat() },
		"struct.pack":   func() string { return f("struct.pack,%s,%s,%s", g.structFormat(), g.number(), g.number()) },
		"struct.unpack": func() string { return f("struct.unpack,%s,%s,%s", g.structFormat(), g.packed(), g.index()) },
	}
}

func TestInteropGeneratedCallsAgreeWithRedis(t *testing.T) {
	client, s := startRedis(t), newState()
	for name := range (generator{}).calls() {
		t.Run(name, func(t *testing.T) {
			generate := generator{rand.New(rand.NewPCG(1, 2))}.calls()[name]
			for i, misses := 0, 0; i < 3000 && misses < 5; i++ {
				call := "return show(pcall(" + generate() + "))"
				want, err := client.Eval(context.Background(), prelude+call, nil).Text()
				require.NoError(t, err, call)
				if !assert.Equal(t, want, vmtest.Eval(s, prelude+call), call) {
					misses++
				}
			}
		})
	}
}

func TestInteropLibraryCasesAreRedisResults(t *testing.T) {
	const join = `local function join(...)
		local out = {}
		for i = 1, select('#', ...) do out[i] = tostring((select(i, ...))) end
		return table.concat(out, '|')
	end `
	client := startRedis(t)
	for _, c := range libraryCases {
		got, err := client.Eval(context.Background(), join+"return join("+c.expression+")", nil).Text()
		assert.NoError(t, err, c.expression)
		assert.Equal(t, c.want, got, c.expression)
	}
}

// The C library does not always round to nearest, so a few results may differ in the last bit.
func TestInteropMathAgreesWithRedis(t *testing.T) {
	client, s := startRedis(t), newState()
	const samples = 5000
	for name := range strings.FieldsSeq("log log10 exp sin cos tan asin acos atan sinh cosh tanh sqrt deg rad") {
		source := fmt.Sprintf(`math.randomseed(1)
			local out = {}
			for i = 1, %d do
				out[i] = string.format('%%.17g', math.%s(math.ldexp(math.random() - 0.25, math.random(-12, 12))))
			end
			return table.concat(out, ' ')`, samples, name)
		want, err := client.Eval(context.Background(), source, nil).Text()
		require.NoError(t, err)
		got, misses := strings.Fields(vmtest.Eval(s, source)), 0
		require.Len(t, got, samples)
		for i, text := range strings.Fields(want) {
			if text != got[i] {
				misses++
			}
		}
		t.Logf("%s: %d of %d differ", name, misses, samples)
		assert.Less(t, misses, samples/100, name)
	}
}
