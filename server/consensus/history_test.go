package consensus_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"moonbase/server/shardtest"
)

// request is one operation on one key. Porcupine checks those on strings and locks.
type request struct {
	kind, key, value, old string
}

// unknown is the result of a request that got no answer. It may take effect at any later time, or never.
const unknown = "?"

const (
	swapScript = "local was = redis.call('GET', KEYS[1]) or '' if was == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end return was"
	// leaseTime is that of the lock that is never released.
	leaseTime = 4 * shardtest.Timeout
)

func (r request) command() []any {
	switch r.kind {
	case "get":
		return []any{"GET", r.key}
	case "set":
		return []any{"SET", r.key, r.value}
	case "add":
		return []any{"SADD", r.key, r.value}
	case "swap":
		return []any{"EVAL", swapScript, 1, r.key, r.old, r.value}
	case "acquire":
		return []any{"LOCK.ACQUIRE", r.key, r.value, (1000 * time.Hour).Milliseconds()}
	case "release":
		return []any{"LOCK.RELEASE", r.key, r.old}
	case "lease":
		return []any{"LOCK.ACQUIRE", r.key, r.value, leaseTime.Milliseconds()}
	}
	return []any{"ID.NEXT"}
}

// keyModel's state is a string's value or a lock's owner.
var keyModel = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		r, result, held := input.(request), output.(string), state.(string)
		next, fits := held, result == held
		switch r.kind {
		case "set":
			next, fits = r.value, true
		case "swap":
			if held == r.old {
				next = r.value
			}
		case "acquire":
			next, fits = cmp.Or(held, r.value), (held == "") == (result != "")
		case "release":
			if fits = (held == r.old) == (result == "1"); held == r.old {
				next = ""
			}
		}
		return fits || result == unknown, next
	},
}

// history has clients send requests, and records them.
type history struct {
	shard    *shardtest.Shard
	began    time.Time
	stopped  atomic.Bool
	clients  sync.WaitGroup
	answered atomic.Int64
	// faults counts those that are over.
	faults  atomic.Int64
	sending sync.RWMutex

	mu         sync.Mutex
	operations []porcupine.Operation
	pools      map[*shardtest.Node]*redis.Client
	// clockLost are the times in which every member that knew the shard's time may have been down.
	clockLost [][2]int64
	surprises []error
}

func startHistory(shard *shardtest.Shard, seed uint64) *history {
	h := &history{shard: shard, began: time.Now(), pools: map[*shardtest.Node]*redis.Client{}}
	for id := range 7 {
		h.clients.Go(func() { h.runClient(id, rand.New(rand.NewPCG(seed, uint64(1+id)))) })
	}
	return h
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

// key changes from time to time, which keeps Porcupine's search short.
func (h *history) key(name string) string { return fmt.Sprint(name, h.answered.Load()/200) }

func (h *history) runClient(id int, random *rand.Rand) {
	var at *shardtest.Node
	var seen, owner string
	for i := 0; !h.stopped.Load(); i++ {
		if running := h.shard.Running(); len(running) > 0 && (at == nil || random.IntN(50) == 0) {
			at = running[random.IntN(len(running))]
		}
		if time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond); at == nil {
			continue
		}
		kinds := []string{"get", "get", "get", "set", "set", "swap", "acquire", "release", "lease", "id"}
		if id < 2 { // Nothing covers up the loss of these writes, or one that comes back.
			kinds = []string{"add"}
		}
		r := request{kind: kinds[random.IntN(len(kinds))], key: h.key("string"), value: fmt.Sprintf("%d.%d", id, i), old: seen}
		switch r.kind {
		case "acquire", "release":
			r.key, r.old = h.key("lock"), cmp.Or(owner, "nobody")
		case "lease":
			r.key = fmt.Sprint("lease", h.faults.Load()/2)
		case "id":
			r.key = "id"
		case "add":
			r.key = "set"
		}
		h.sending.RLock()
		result, err := h.send(at, r, shardtest.Timeout*time.Duration(1+random.IntN(4)))
		h.sending.RUnlock()
		if to, moved := redis.IsMovedError(err); moved {
			at = h.shard.At(to)
		} else if err != nil {
			at = nil
			time.Sleep(shardtest.Timeout / 10)
		} else if r.kind == "get" {
			seen = result
		} else if r.kind == "acquire" && result != "" {
			owner = r.value
		}
	}
}

// send records a request, unless it is known to have had no effect.
func (h *history) send(at *shardtest.Node, r request, patience time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	op := porcupine.Operation{Input: r, Output: "", Call: h.now(), Metadata: at}
	reply, err := h.pool(at).Do(ctx, r.command()...).Result()
	op.Return = h.now()
	h.mu.Lock()
	defer h.mu.Unlock()
	_, refused := errors.AsType[redis.Error](err)
	switch {
	case err == nil:
		op.Output = fmt.Sprint(reply)
	case errors.Is(err, redis.Nil):
		err = nil
	case refused:
		if code, _, _ := strings.Cut(err.Error(), " "); !slices.Contains([]string{"MOVED", "CLUSTERDOWN", "MISCONF", "READONLY"}, code) {
			h.surprises = append(h.surprises, err)
		}
		return "", err
	case r.kind == "get" || errors.Is(err, syscall.ECONNREFUSED):
		return "", err
	default:
		op.Output, op.Return = unknown, math.MaxInt64
	}
	if h.operations = append(h.operations, op); err == nil {
		h.answered.Add(1)
	}
	return op.Output.(string), err
}

// try is send for a caller that leaves the result to the checks.
func (h *history) try(at *shardtest.Node, r request) { _, _ = h.send(at, r, 10*shardtest.Timeout) }

func (h *history) pool(at *shardtest.Node) *redis.Client {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pools[at] == nil {
		h.pools[at] = at.Client()
	}
	return h.pools[at]
}

// hush keeps the clients from sending.
func (h *history) hush() (end func()) {
	h.sending.Lock()
	return h.sending.Unlock
}

func (h *history) loseClock() (end func()) {
	from := h.now()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.clockLost = append(h.clockLost, [2]int64{from, h.now()})
	}
}

// endFault follows the shard's recovery.
func (h *history) endFault() {
	before := h.answered.Load()
	h.shard.Await("clients are served", func() bool { return h.answered.Load() > before+60 })
	defer h.hush()()
	h.shard.Await("all members hold the same", h.membersAgree)
	h.faults.Add(1)
}

func (h *history) stop() {
	h.stopped.Store(true)
	h.clients.Wait()
}

func (h *history) byKey() map[string][]porcupine.Operation {
	all := map[string][]porcupine.Operation{}
	for _, op := range h.operations {
		key := op.Input.(request).key
		all[key] = append(all[key], op)
	}
	return all
}

func (h *history) check(t *testing.T) {
	h.stop()
	require.Empty(t, h.surprises)
	for _, key := range slices.Sorted(maps.Keys(h.byKey())) { // A write that was lost shows now at the latest.
		r := request{kind: "acquire", key: key, value: "last"}
		if strings.HasPrefix(key, "string") {
			r.kind = "get"
		} else if !strings.HasPrefix(key, "lock") {
			continue
		}
		h.shard.Await("the last reads are answered", func() bool {
			r.value += "."
			_, err := h.send(h.shard.Leader(), r, 10*shardtest.Timeout)
			return err == nil
		})
	}
	for key, operations := range h.byKey() {
		switch {
		case key == "id":
		case key == "set":
			h.checkSet(t, operations)
		case strings.HasPrefix(key, "lease"):
			h.checkLeases(t, operations)
		case porcupine.CheckOperationsTimeout(keyModel, withoutUnseen(operations), time.Minute) != porcupine.Ok:
			for _, op := range operations {
				t.Log(time.Duration(op.Call), time.Duration(op.Return), "node", op.Metadata, op.Input, "->", op.Output)
			}
			require.Fail(t, "not linearizable", "the history of %s", key)
		}
	}
	checkTokens(t, h.operations)
}

// withoutUnseen leaves out the unanswered writes of a string that nobody has seen, which
// may as well never have happened. Each would double Porcupine's search.
func withoutUnseen(operations []porcupine.Operation) []porcupine.Operation {
	seen := map[any]bool{}
	for _, op := range operations {
		seen[op.Output], seen[op.Input.(request).old] = true, true
	}
	return slices.DeleteFunc(slices.Clone(operations), func(op porcupine.Operation) bool {
		r := op.Input.(request)
		return op.Output == unknown && (r.kind == "set" || r.kind == "swap") && !seen[r.value]
	})
}

// granted returns the operations that were given a token, in the order of the tokens.
func granted(operations []porcupine.Operation) []porcupine.Operation {
	operations = slices.DeleteFunc(slices.Clone(operations), func(op porcupine.Operation) bool {
		return !slices.Contains([]string{"acquire", "lease", "id"}, op.Input.(request).kind) || tokenOf(op) == 0
	})
	slices.SortFunc(operations, func(a, b porcupine.Operation) int { return cmp.Compare(tokenOf(a), tokenOf(b)) })
	return operations
}

func tokenOf(op porcupine.Operation) int64 {
	token, _ := strconv.ParseInt(op.Output.(string), 10, 64)
	return token
}

func checkTokens(t *testing.T, operations []porcupine.Operation) {
	operations = granted(operations)
	require.NotEmpty(t, operations)
	latest := operations[0] // Of those with lower tokens, the one that was asked for last.
	for i, op := range operations[1:] {
		require.NotEqual(t, operations[i].Output, op.Output, "a token was given twice")
		require.GreaterOrEqual(t, op.Return, latest.Call, "a token fell: %v, and then %v", op, latest)
		if op.Call > latest.Call {
			latest = op
		}
	}
}

func (h *history) checkLeases(t *testing.T, operations []porcupine.Operation) {
	operations = granted(operations)
	for i := 1; i < len(operations); i++ {
		held, next := operations[i-1], operations[i]
		excused := slices.ContainsFunc(h.clockLost, func(span [2]int64) bool { return held.Call < span[1] && next.Return > span[0] })
		if !excused {
			require.Greater(t, time.Duration(next.Return-held.Call), leaseTime*99/100, "a lease was cut short: %v, and then %v", held, next)
		}
	}
}

// checkSet looks for each member whose addition was acknowledged.
func (h *history) checkSet(t *testing.T, operations []porcupine.Operation) {
	var set map[string]struct{}
	h.shard.Await("the set is read", func() bool {
		set = h.shard.Leader().Client().SMembersMap(t.Context(), "set").Val()
		return len(set) > 0
	})
	for _, op := range operations {
		_, present := set[op.Input.(request).value]
		require.True(t, present || op.Output == unknown, "an acknowledged write is lost: %v", op)
	}
}

// membersAgree compares the data of all members, which must stand still.
func (h *history) membersAgree() bool {
	const digest = "return {redis.call('SCARD', 'set'), redis.call('MGET', unpack(ARGV))}"
	var values []string
	for _, n := range h.shard.Running() {
		conn := h.pool(n).Conn()
		conn.ReadOnly(context.Background())
		reply, err := conn.EvalRO(context.Background(), digest, nil, h.key("string"), h.key("lock")).Result()
		conn.ReadWrite(context.Background())
		if conn.Close(); err != nil {
			return false
		}
		values = append(values, fmt.Sprint(reply))
	}
	return len(slices.Compact(values)) == 1
}
