package vmtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// prelude gives a generated program its variables and a log of what it sees.
// The log shows nothing that differs between correct interpreters, such as
// addresses, the order of pairs, or # of a table that has had a key removed.
const prelude = `local log = {}
local function len(t) local n = 0 while rawget(t, n + 1) ~= nil do n = n + 1 end return n end
local function show(v)
  local kind = type(v)
  if kind == 'number' then return v ~= v and 'nan' or string.format('%.17g', v) end
  if kind == 'string' then return '"' .. v:gsub('%-nan', 'nan'):sub(1, 200) end
  if kind == 'table' then return '{' .. len(v) end
  return kind == 'function' and kind or tostring(v)
end
local function emit(...)
  local line = {...}
  for i = 1, select('#', ...) do line[i] = show(line[i]) end
  log[#log + 1] = table.concat(line, ' ')
  return ...
end
local fuel
local function burn() fuel = fuel - 1 if fuel < 0 then error('out of fuel', 0) end end
local meta = {__index = function(_, k) emit('index', k) return 7 end,
  __newindex = function(t, k, v) emit('newindex', k) rawset(t, k, v) end,
  __add = function(a, b) emit('add', a, b) return 1 end, __unm = function() return 2 end,
  __sub = setmetatable({}, {__call = function(_, a, b) emit('sub', a, b) return 4 end}), __div = 5,
  __mod = function(a, b) emit('mod', a, b) return 3 end, __concat = function(a, b) emit('concat', a, b) return 'c' end,
  __lt = function(a, b) return len(a) < len(b) end, __eq = function() return true end, __call = function(_, ...) return ... end}
local n1, n2, s1, s2, t1, t2, v1, v2 = 3, 0.5, 'a', '12', {1, 2, x = 3}, {}, nil, false
local f1, f2 = function(...) return ... end, function(a, b) return b, a end
local floor, band, bits, pick = math.floor, bit.band, bit, math.min
local Base = {y = 5, x = function(self, v) self.y = v return self.y, v end}
local Class = setmetatable({get = function(self) return self.y end}, {__index = Base})
Class.__index = Class
local function deep(n, f, ...) if n <= 0 then return f(...) end return (deep(n - 1, f, ...)) end
`

// grammar maps a symbol to its productions, in which $x is the symbol x. The
// first leaves productions do not recur. Variables are named for the type they
// mostly hold, so that programs run some way before they fail. Adding 0 keeps
// out -0, whose sign the VM can lose.
var grammar = map[byte]struct {
	leaves      int
	productions []string
}{
	'N': {2, []string{"n1", "n2"}},
	'S': {2, []string{"s1", "s2"}},
	'T': {2, []string{"t1", "t2"}},
	'F': {2, []string{"f1", "f2"}},
	'V': {2, []string{"v1", "v2"}},
	'i': {9, []string{"1", "2", "3", "4", "5", "6", "9", "17", "0"}},
	'k': {5, []string{"$i", "$i", "'x'", "'y'", "len($T) + 1", "$n", "$s", "$v"}},
	'n': {6, []string{"$N", "$N", "$i", "0.1", "1e15", "len($T)",
		"$n + $n", "($n -\n$n)", "($n * $n + 0)", "($n / $i + 0)", "($n % $n)", "((($n) % 5) ^ ($i % 7))", "(2.5 ^ ($n % 9))", "(-($n) + 0)",
		"#($s)", "#{$l}", "('10' + $n)", "($c and $n or $n)", "(tonumber($v) or 1)", "select('#', $l)", "math.floor($n)", "(($v) + 1)", "(({$s})[1] * $n + 0)",
		"floor($n)", "pick($n, $i)", "math.max($n, $i, $n)", "math.sqrt(math.abs($n))", "math.fmod($i, $i + 1)", "$T[$i - 1] + 1",
		"floor(100 * (math.tan($i) + math.atan($i) + math.atan2($i, 2)))", "floor(math.deg(math.asin(0.01 * $i) + math.acos(math.rad($i))) + 0.25)",
		"floor(math.log10($i + 1))", "(($t) - $n)", "($n / ($t) + 0)",
		"band($n, $i, $v)", "bits.bxor($n, $i)", "bit.rshift($n, $i)", "bit.rol(bit.bnot($i), $n)"}},
	's': {4, []string{"$S", "'b'", "' 0x10 '", "[[\n1e2]]",
		"($s .. $i):sub(1, 30)", "$S:sub(1, 9) .. ($n) % 1000 .. 'z'", "type($v)", "('z' .. ($v)):sub(-9)", "$S:upper()", "($c and $s or $s)"}},
	't': {2, []string{"$T", "{}",
		"{$l}", "{$v, $v, $v; x = $v, $l}", "{[ $k ] = $v, $v, y = $v}", "setmetatable({$l}, meta)", "{unpack($T, 1, $i)}",
		"setmetatable({y = $v}, Class)", "setmetatable({}, {__index = $T, __call = rawequal})"}},
	'f': {1, []string{"$F",
		"function(...) burn() $b return $l end", "function(v1, n1, ...) burn() n1 = n1 or 1 $b return $l end",
		"function(...) burn() n1, v2 = n1 + 1, ... return n1, ... end", "function(v2, ...) return arg and arg.n, v2 end",
		"function(v1, v2, ...) burn() return $F(v2, $v) end", "function(...) burn() local v1, v2 = ... return $m end"}},
	'c': {3, []string{"$V", "n2 < n1", "n1 < n2",
		"$n < $n", "$n >= $n", "$s <= $s", "($v) == ($v)", "$n % 2 == $i", "$T ~= $T", "($t) == ($t)", "($t) < ($t)", "($v) > ($v)", "not ($c)", "$c and $c", "($c or $c)"}},
	'v': {5, []string{"$V", "nil", "$n", "$s", "$T.x",
		"$n", "$s", "$t", "$c", "$f", "$T[ $k ]", "($v or $v)", "($v and $v)", "($m)", "$V.x", "$T.x.y"}},
	'm': {2, []string{"...", "f2($V, $N)", "$F($l)", "emit($l)", "pcall($f, $l)", "unpack($T, 1, 3)", "select($i, $l)", "$T($l)", "$T:x($l)",
		"$T:get()", "($t):x($v)", "deep($i, $f, $l)", "assert($l)"}},
	'l': {2, []string{"$v", "$v, $v", "$m", "$v, $m", "$m, $v", "$v, $v, $v"}},
	'p': {4, []string{"$V", "$V", "$T.x", "$T[$i]", "$T[ $k ]"}},
	'b': {1, []string{"$x", "$x $x", "$x $x $x"}},
	// u is a statement of a loop that calls nothing, where numbers are changed in place.
	'a': {3, []string{"a", "b", "i"}},
	'u': {10, []string{"$a = $a + $i;", "$a = $a * 0.5 + $a;", "$a = $a;", "a, b = b, $a + 1;", "$a = t.x or $a;", "t[$i] = $a;",
		"t[$a] = $a;", "t.x = $a;", "n1 = $a;", "if $a < $a then $a = tonumber($a) end\n"}},
	'x': {8, []string{
		"emit($l);", "$N = $n;", "$S = $s;", "$p = $v;\n", "$T[ $k ] = $v;", "local $V = $v;", "n1, n2 = n2, n1;", "emit($T, $N, $V);\n",
		"$T = $t;", "$F = $f;", "$p, $p = $l;", "$p, $p, $p = $l;", "t1, t1.x, t2 = t2, $v, t1;", "$T[n1], n1 = $v, $n;",
		"local v1, v2 = $l;", "local $N, $T = $n, $t;", "local $F = $f;", "local function f1(...) burn() $b return $l end\n",
		"if $c then $b end\n", "if $c then $b elseif $c then $b else $b end\n", "do $b end\n", "if $c then return $l end\n", "while true do burn() $b if not nil and $c then break end end\n",
		"for $N = $i, $n do burn() $b end\n", "for $N = '3', 1, -0.5 do burn() $b if $c then break end end\n",
		"for $N, $V in ipairs($t) do burn() $b end\n", "while $c do burn() $b if $c then break end $b end\n",
		"repeat burn() local $V = $v; $b until $c;\n", "for i = 1, 3 do local n = i t2[i] = function() n = n + 1 return n, i end $b end emit(pcall(t2[1]));",
		"for i = $i, $i do $T[i] = $v end emit(t1, t2);",
		"do local t = {} for _, k in ipairs{$i, $i, $i, $s, $i, $i, $i} do t[k] = 1 emit(#t) end table.insert(t, $v) emit(table.remove(t), #t) end\n",
		"do local count = 0 for _ in pairs($T) do count = count + 1 end emit(count) end\n",
		"emit(pcall(function(...) $b error($v, $i) end, $l));\n", "emit(xpcall(function(...) $b end, emit));\n",
		"do local co = coroutine.wrap(function(...) emit(coroutine.yield($l)) $b return $l end) emit(co($l)) emit(co($l)) end\n",
		"do local co = coroutine.create(function(...) for i = 1, 2 do local v1, v2 = deep($i, coroutine.yield, $l) $b end error($v) end)" +
			" for i = 1, 4 do emit(coroutine.status(co), coroutine.resume(co, $l)) end end\n",
		"for $V in coroutine.wrap(function(...) for _, v2 in ipairs($t) do coroutine.yield(v2) $b end end) do burn() $b end\n",
		"emit(coroutine.resume(coroutine.create(function(...) emit(pcall(coroutine.yield)) $b return coroutine.yield($l) end), $l));\n",
		"do local all = {} for i = 1, 3 do all[i] = coroutine.wrap(function(...) local v1 = $v; $F = function() return v1 end" +
			" emit(deep($i, coroutine.yield, $l)) $b return v1, ... end) if $c then emit(all[i]($l)) end end for i = 1, 3 do emit(all[i]($l)) end end\n",
		"do local queue, seen, head = {}, {}, 1 for i = 1, 70 do queue[i] = {i} seen[queue[i]] = i" +
			" if i > 2 * $i then emit(seen[queue[head]], seen[t1]) seen[queue[head]], queue[head], head = nil, nil, head + 1 end end end\n",
		"do local a, b, t = n1, n2, {} for i = 1, $i do $u $u $u $u end emit(a, b, t[1], t[2], t.x, t[1.5], n1) end\n",
		"do local a, b, t = 1, 2, {} for i = 0.5, 3 do $u for i = i, 3 do $u $u end $u end emit(a, b, t[1], t[2], t.x, t[1.5], n1) end\n",
		"pick = $c and math.max or pick;", "Base.y, Class.x = $v, $c and f2 or nil;", "$T.y = $v;", "local v1, v2;",
		"for i = 1, 2 do local kept = $v; $F = function() return kept, i end $b end\n",
	}},
}

// Generate returns a small random program that always ends. It returns a log of
// what it computed, as one string, which any correct Lua 5.1 reproduces.
func Generate(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var program strings.Builder
	var expand func(text string, depth int)
	expand = func(text string, depth int) {
		for {
			before, after, found := strings.Cut(text, "$")
			if program.WriteString(before); !found {
				return
			}
			rule := grammar[after[0]]
			choices := rule.productions
			if random.IntN(6) < depth-1 {
				choices = choices[:rule.leaves]
			}
			expand(choices[random.IntN(len(choices))], depth+1)
			text = after[1:]
		}
	}
	program.WriteString(prelude)
	for i := range 10 {
		expand(fmt.Sprintf("fuel = 40 emit(pcall(function(...) $b end, %d, 'p'))\n", i), 0)
	}
	program.WriteString("emit(n1, n2, s1, s2, t1, t2, v1, v2)\nreturn table.concat(log, '\\n')")
	return program.String()
}
