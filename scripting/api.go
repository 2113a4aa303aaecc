package scripting

import (
	"log/slog"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"moonbase/datatypes/number"
	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/vm"
)

// logLevels are the levels of redis.log, by number.
var logLevels = [...]struct {
	name  string
	level slog.Level
}{{"LOG_DEBUG", slog.LevelDebug}, {"LOG_VERBOSE", slog.LevelDebug + 2}, {"LOG_NOTICE", slog.LevelInfo}, {"LOG_WARNING", slog.LevelWarn}}

// newRedisAPI returns what every dialect finds in "redis".
func (s *state) newRedisAPI() *vm.Table {
	api := s.newBasicAPI(nil)
	s.define(api, vm.Library{
		"call":          s.caller(true),
		"pcall":         s.caller(false),
		"acl_check_cmd": s.aclCheckCmd,
		"set_repl":      s.setRepl,
		"setresp":       s.setResp,
		"sha1hex":       sha1Hex,
		"error_reply":   errorReply,
		"status_reply":  statusReply,
	})
	s.Define(api, "REPL_NONE", s.Int(0))
	s.Define(api, "REPL_AOF", s.Int(ReplAOF))
	s.Define(api, "REPL_SLAVE", s.Int(ReplReplica))
	s.Define(api, "REPL_REPLICA", s.Int(ReplReplica))
	s.Define(api, "REPL_ALL", s.Int(ReplAOF|ReplReplica))
	return api
}

// newBasicAPI returns the part of "redis" that a library can use while it
// loads, with the given metatable or none.
func (s *state) newBasicAPI(meta *vm.Table) *vm.Table {
	api := s.NewTable(0, 0)
	s.SetMetatable(api, meta)
	vm.SetReadOnly(api)
	s.Define(api, "log", s.NewFunction(s.log))
	for i, level := range logLevels {
		s.Define(api, level.name, s.Int(i))
	}
	version, packed := s.runtime.options.RedisVersion, 0
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		packed = packed<<8 | n
	}
	s.Define(api, "REDIS_VERSION", s.String(version))
	s.Define(api, "REDIS_VERSION_NUM", s.Int(packed))
	return api
}

func (s *state) define(api *vm.Table, functions vm.Library) {
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		s.Define(api, name, s.NewFunction(functions[name]))
	}
}

// server returns the Host for the API function called name. A module's top
// level runs once in every state, so it must not reach the server.
func (s *state) server(name string) Host {
	if s.loading != nil {
		s.Errorf("redis.%s can only be used in a callback, not while the module loads", name)
	}
	return s.host
}

// ticksPerCall is the least that a command costs, in the VM's steps of work.
const ticksPerCall = 4

// caller returns redis.call, or redis.pcall unless raise is set.
//
//go:noinline // A copy of the closure would lose the inlining inside it.
func (s *state) caller(raise bool) vm.Func {
	return func(*vm.State) int {
		host := s.server("call")
		s.Tick(ticksPerCall)
		answer, failed := s.collectWords()
		if !failed {
			s.builder.reset(s.ResultsUnused())
			err := host.Call(s.words, &s.builder)
			if err != nil {
				s.Abort(err)
			}
			answer, failed = s.builder.take()
		}
		if failed && raise {
			s.Raise(answer)
		}
		return s.Return(answer)
	}
}

// collectWords turns the running function's arguments into s.words, without
// copying strings. If that fails, it returns the error table.
func (s *state) collectWords() (problem vm.Value, failed bool) {
	args := s.Args()
	if len(args) == 0 {
		return newError(s.State, "ERR Please specify at least one argument for this redis lib call"), true
	}
	if len(args) > cap(s.words) {
		s.words = make([][]byte, 2*len(args))
	}
	s.words, s.digits = s.words[:len(args)], s.digits[:0]
	size := 0
	for i, words := 0, s.words; i < len(words); i++ {
		switch arg := args[i].(type) {
		case vm.String:
			if words[i] = vm.Bytes(string(arg)); arg == "" {
				words[i] = []byte{}
			}
			size += len(arg)
		case vm.Number:
			start := len(s.digits)
			s.digits = appendNumber(s.digits, float64(arg))
			words[i] = slices.Clip(s.digits[start:])
		default:
			return newError(s.State, "ERR Lua redis lib command arguments must be strings or integers"), true
		}
	}
	if size > s.MemoryLimit { // Lua holds a string once, but a command copies each mention of it.
		s.Abort(vm.ErrMemory)
	}
	return nil, false
}

// appendNumber prints a command's argument. Unlike tostring, it loses no digit.
func appendNumber(dst []byte, f float64) []byte {
	if math.Abs(f) <= 1<<62 && float64(int64(f)) == f {
		return luanum.AppendInt(dst, int64(f))
	}
	if math.IsNaN(f) {
		return luanum.Append(dst, f) // This keeps the sign.
	}
	return number.AppendFloat(dst, f)
}

func (s *state) aclCheckCmd(*vm.State) int {
	host := s.server("acl_check_cmd")
	if problem, failed := s.collectWords(); failed {
		s.Raise(problem)
	}
	permitted, err := host.Permits(s.words)
	if err != nil {
		refuse(s.State, err.Error())
	}
	return s.Return(vm.Bool(permitted))
}

func (s *state) setRepl(*vm.State) int {
	host := s.server("set_repl")
	targets := soleInteger(s.State, "set_repl")
	if targets&^(ReplAOF|ReplReplica) != 0 {
		refuse(s.State, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
	host.SetRepl(targets)
	return 0
}

func (s *state) setResp(*vm.State) int {
	s.server("setresp")
	protocol := soleInteger(s.State, "setresp")
	if protocol != 2 && protocol != 3 {
		refuse(s.State, "RESP version must be 2 or 3.")
	}
	s.builder.protocol = protocol
	return 0
}

// soleInteger returns the only argument. As in Redis, what is no number counts as 0.
func soleInteger(s *vm.State, name string) int {
	if s.Top() != 1 {
		refuse(s, "redis."+name+"() requires one argument.")
	}
	n, _ := vm.ToNumber(s.Arg(1))
	return vm.Truncate(n)
}

func sha1Hex(s *vm.State) int {
	if s.Top() != 1 {
		refuse(s, "wrong number of arguments")
	}
	text, _ := s.ToString(s.Arg(1))
	s.Tick(len(text) / 32)
	d := digestOf(vm.Bytes(text))
	return s.Return(s.CopyString(d[:]))
}

const badReplyArguments = "ERR wrong number or type of arguments"

func errorReply(s *vm.State) int {
	text, ok := s.Arg(1).(vm.String)
	if !ok || s.Top() != 1 {
		text = badReplyArguments
	}
	return s.Return(newError(s, strings.TrimPrefix(string(text), "-")))
}

func statusReply(s *vm.State) int {
	if _, ok := s.Arg(1).(vm.String); !ok || s.Top() != 1 {
		return s.Return(newError(s, badReplyArguments))
	}
	return s.Return(wrap(s, okKey, s.Arg(1)))
}

// refuse raises an error the way that Redis's own API does: as a table, whose
// text has a code and no position.
func refuse(s *vm.State, problem string) int { return s.Raise(newError(s, "ERR "+problem)) }

// newError returns {err = text}. A text of one word has no code, and gets ERR.
func newError(s *vm.State, text string) *vm.Table {
	text = untilZero(text)
	code, message, hasCode := strings.Cut(text, " ")
	if !hasCode {
		code, message = "ERR", text
	}
	if trimmed := strings.Trim(message, "\r\n"); !hasCode || trimmed != message {
		text = code + " " + trimmed
	}
	return wrap(s, errKey, s.String(text))
}
