package scripting

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"time"

	"github.com/zeebo/xxh3"

	"moonbase/datatypes/keyspace"
	"moonbase/scripting/lua/vm"
)

const (
	maxRandomBytes = 1 << 20
	// exactBits is how many bits of an integer a Lua number holds.
	exactBits = 53
)

func (s *state) openModuleAPI() {
	s.define(s.runAPI, vm.Library{
		"now":             func(*vm.State) int { return s.Return(s.Int(int(s.server("now").Now() / 1000))) },
		"now_micros":      func(*vm.State) int { return s.Return(s.Int(int(s.server("now_micros").Now()))) },
		"next_id":         s.nextID,
		"random_bytes":    s.randomBytes,
		"random_below":    s.randomBelow,
		"discard_writes":  s.discardWrites,
		"hash":            hash,
		"client_protocol": s.clientProtocol,
		"block":           s.block,
		"error_reply":     func(*vm.State) int { s.requireUse("redis.error_reply"); return errorReply(s.State) },
		"waiters":         s.waiters,
		"try":             s.try,
		"keep":            s.keepWrites,
		"companion_key":   companionKey,
		"over_maxmemory":  func(*vm.State) int { return s.Return(vm.Bool(s.server("over_maxmemory").OverMaxMemory())) },
	})
	s.encoder.module = true
	for _, name := range apiNames {
		s.SetGlobal(name, s.runAPI)
	}
	s.SetGlobal("require", s.NewFunction(s.require))
}

// builtinLibrary returns the library of that name, or nil.
func (s *state) builtinLibrary(name string) *vm.Table {
	library, _ := vm.GetField(s.Globals(), name).(*vm.Table)
	return library
}

// osNow is the clock of os.time and os.date. At the top level, each state would get a different time.
func (s *state) osNow() time.Time {
	if s.loading != nil {
		s.Errorf("the present time can only be used in a callback, not while the module loads")
	}
	return time.UnixMicro(s.host.Now())
}

// try is redis.try.
func (s *state) try(*vm.State) (results int) {
	s.CheckFunction(1)
	s.server("try").Try(func() (failed bool) {
		n := s.Top()
		s.Push(vm.GetField(s.Globals(), "pcall"))
		for i := range n {
			s.Push(s.Arg(i + 1))
		}
		s.Call(n, vm.MultRet)
		results = s.Top() - n
		return s.Arg(n+1) == vm.False
	})
	return results
}

// keepWrites is redis.keep.
func (s *state) keepWrites(*vm.State) int {
	s.CheckFunction(1)
	s.server("keep").Keep(func() { s.Call(s.Top()-1, vm.MultRet) })
	return s.Top()
}

func (s *state) waiters(*vm.State) int {
	n, err := s.server("waiters").WaitersAhead(vm.Bytes(s.CheckString(1)))
	if err != nil {
		s.Abort(err)
	}
	return s.Return(s.Int(n))
}

func companionKey(s *vm.State) int {
	key := s.CheckString(1)
	s.Charge(len(key))
	return s.Return(s.String(vm.View(keyspace.CompanionKey(vm.Bytes(key)))))
}

func (s *state) nextID(*vm.State) int {
	id, err := s.server("next_id").NextID()
	if err != nil {
		s.Abort(err)
	}
	return s.Return(s.Int(int(id)))
}

func (s *state) randomBytes(*vm.State) int {
	s.server("random_bytes") // At the top level, each state would get a different secret.
	n := integerBetween(s.State, 1, 0, maxRandomBytes)
	s.Charge(n)
	bytes := make([]byte, n)
	rand.Read(bytes)
	return s.Return(s.String(vm.View(bytes)))
}

func (s *state) randomBelow(*vm.State) int {
	s.server("random_below")
	return s.Return(s.Int(secureRandom.IntN(integerBetween(s.State, 1, 1, 1<<exactBits))))
}

// secureRandom has no state, and so is safe for concurrent use.
var secureRandom = mathrand.New(secureSource{})

type secureSource struct{}

func (secureSource) Uint64() uint64 {
	var bytes [8]byte
	rand.Read(bytes[:])
	return binary.LittleEndian.Uint64(bytes[:])
}

// hash is redis.hash. Stored data depends on its values, so they can never change.
func hash(s *vm.State) int {
	text, seed := s.CheckString(1), 0
	if !vm.IsNil(s.Arg(2)) {
		seed = integerBetween(s, 2, 0, 1<<exactBits)
	}
	s.Tick(len(text) / 256)
	return s.Return(s.Int(int(xxh3.HashStringSeed(text, uint64(seed)) >> (64 - exactBits))))
}

func (s *state) clientProtocol(*vm.State) int {
	s.server("client_protocol")
	return s.Return(s.Int(s.reply.Protocol()))
}

func (s *state) discardWrites(*vm.State) int {
	s.server("discard_writes")
	s.discard = true
	return 0
}

func integerBetween(s *vm.State, arg, least, most int) int {
	n := s.CheckNumber(arg)
	if n < float64(least) || n > float64(most) || n != math.Trunc(n) {
		s.ArgError(arg, fmt.Sprintf("must be an integer from %d to %d", least, most))
	}
	return int(n)
}

// requireUse refuses a call that is a statement of its own. The run would go on as if it had not been made.
func (s *state) requireUse(function string) {
	if s.ResultsUnused() {
		s.Errorf("%s does nothing unless its result is returned", function)
	}
}

// block is redis.block. Its result does nothing until the callback returns it.
func (s *state) block(*vm.State) int {
	s.server("block")
	s.requireUse("redis.block")
	block := &Block{onTimeout: result{{kind: nullElement}}}
	for key, v := range s.Pairs(s.CheckTable(1)) {
		switch field := key.String(); field {
		case "keys":
			block.Keys = s.blockKeys(v)
		case "timeout":
			block.Timeout = s.milliseconds(field, v)
		case "retry":
			block.Retry = max(s.milliseconds(field, v), time.Millisecond)
		case "ordered":
			if block.Ordered = v == vm.True; !vm.Is[vm.Bool](v) {
				s.Errorf("redis.block: 'ordered' must be true or false")
			}
		case "on_timeout":
			own := encoder{state: s.State, module: true}
			own.encode(v, s.builder.protocol)
			block.onTimeout = own.result
			s.Charge(s.MemoryLimit - own.room)
		default:
			s.Errorf("redis.block: unknown field %+.64q", field)
		}
	}
	if len(block.Keys) == 0 && block.Timeout == 0 && block.Retry == 0 {
		s.Errorf("redis.block: nothing could end the wait; give 'keys', 'timeout' or 'retry'")
	}
	return s.Return(&vm.UserData{Value: block, Metatable: vm.Nil})
}

func (s *state) blockKeys(v vm.Value) (keys [][]byte) {
	const problem = "redis.block: 'keys' must be a list of strings"
	list, ok := v.(*vm.Table)
	if !ok {
		s.Errorf(problem)
	}
	for _, item := range s.Pairs(list) {
		key, ok := item.(vm.String)
		if !ok {
			s.Errorf(problem)
		}
		s.Charge(valueBytes + len(key))
		keys = append(keys, []byte(key))
	}
	return keys
}

// milliseconds rounds up, so that a short time is not taken for "never".
func (s *state) milliseconds(field string, v vm.Value) time.Duration {
	const longest = 100 * 365 * 24 * 3600e3 // A century, which can be added to any clock.
	ms, ok := vm.ToNumber(v)
	if !ok || !(ms >= 0) {
		s.Errorf("redis.block: '%s' must be a number of milliseconds, and not negative", field)
	}
	return time.Duration(math.Ceil(min(ms, longest))) * time.Millisecond
}

// blockIn returns the Block that v stands for, or nil.
func blockIn(v vm.Value) *Block {
	if data, ok := v.(*vm.UserData); ok {
		block, _ := data.Value.(*Block)
		return block
	}
	return nil
}
