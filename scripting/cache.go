package scripting

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sync"
	"sync/atomic"
)

// maxEvalScripts bounds the scripts that are cached only because EVAL sent them.
const maxEvalScripts = 500

const frontBits = 10

// digest is a SHA-1 in lower-case hexadecimal.
type digest [2 * sha1.Size]byte

func digestOf(body []byte) (d digest) {
	sum := sha1.Sum(body)
	hex.Encode(d[:], sum[:])
	return d
}

// ScriptCache holds compiled scripts by their SHA-1. Reading it takes no lock
// and, in a steady state, writes no shared memory.
type ScriptCache struct {
	runtime *Runtime
	scripts sync.Map // From digest to *Script.
	// front has the latest of the scripts that share each slot, and is several
	// times as fast to read. It changes only with scripts, under mu.
	front [1 << frontBits]atomic.Pointer[Script]
	// clock advances when a script is added. A use is stamped with it, which
	// orders uses finely enough to evict the least recent.
	clock atomic.Uint64

	mu        sync.Mutex
	evictable []*Script
	stats     CacheStats
}

// CacheStats are the figures of INFO.
type CacheStats struct {
	Scripts int   // Scripts held.
	Bytes   int64 // The size of their sources.
	Evicted int64 // Scripts dropped to make room, since the start.
}

// Lookup returns the script with this SHA-1, in either letter case, or nil.
func (c *ScriptCache) Lookup(sha []byte) *Script {
	if len(sha) != len(digest{}) {
		return nil
	}
	if script := c.slot(sha).Load(); script != nil && script.SHA == string(sha) {
		return script
	}
	d := digest(sha)
	if script := c.find(d); script != nil {
		return script
	}
	lowerInPlace(d[:])
	return c.find(d)
}

func (c *ScriptCache) slot(sha []byte) *atomic.Pointer[Script] {
	const golden = 0x9e3779b97f4a7c15 // Spreads the few bits of each digit.
	return &c.front[binary.LittleEndian.Uint64(sha)*golden>>(64-frontBits)]
}

func (c *ScriptCache) find(d digest) *Script {
	found, _ := c.scripts.Load(d)
	script, _ := found.(*Script)
	return script
}

// Eval returns the script for the body of an EVAL, compiling it on first sight.
// Only the 500 that ran most recently stay. An error is worded as a reply.
func (c *ScriptCache) Eval(body []byte) (*Script, error) {
	d := digestOf(body)
	if script := c.find(d); script != nil {
		return script, nil
	}
	return c.add(d, body, false)
}

// Load is Eval for SCRIPT LOAD: the script stays until Flush.
func (c *ScriptCache) Load(body []byte) (*Script, error) {
	return c.add(digestOf(body), body, true)
}

func (c *ScriptCache) add(d digest, body []byte, keep bool) (*Script, error) {
	script := c.find(d)
	if script == nil {
		var err error
		if script, err = c.runtime.compileScript(string(d[:]), string(body)); err != nil {
			return nil, err
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if held, loaded := c.scripts.LoadOrStore(d, script); loaded {
		script = held.(*Script)
		if keep {
			c.evictable = slices.DeleteFunc(c.evictable, func(s *Script) bool { return s == script })
		}
		return script, nil
	}
	c.slot(d[:]).Store(script)
	c.stats.Scripts++
	c.stats.Bytes += int64(len(script.Body))
	if !keep {
		if len(c.evictable) == maxEvalScripts {
			c.evictOldest()
		}
		c.evictable = append(c.evictable, script)
		script.used.Store(c.clock.Add(1))
	}
	return script, nil
}

// evictOldest drops the least recently used script. Of two with one stamp, the
// one that was added at that tick came before the one that was used at it.
func (c *ScriptCache) evictOldest() {
	oldest := 0
	for i, script := range c.evictable {
		if script.used.Load() <= c.evictable[oldest].used.Load() {
			oldest = i
		}
	}
	script := c.evictable[oldest]
	c.evictable = slices.Delete(c.evictable, oldest, oldest+1)
	c.scripts.Delete(digest([]byte(script.SHA)))
	c.slot([]byte(script.SHA)).CompareAndSwap(script, nil)
	c.stats.Scripts--
	c.stats.Bytes -= int64(len(script.Body))
	c.stats.Evicted++
}

func (c *ScriptCache) touch(script *Script) {
	if now := c.clock.Load(); script.used.Load() != now {
		script.used.Store(now)
	}
}

// Flush forgets every script and the cjson settings. Scripts that are running finish.
func (c *ScriptCache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scripts.Clear()
	for i := range c.front {
		c.front[i].Store(nil)
	}
	c.runtime.settings[scriptDialect].Reset()
	c.evictable = nil
	c.stats = CacheStats{Evicted: c.stats.Evicted}
}

// Stats returns the current figures.
func (c *ScriptCache) Stats() CacheStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

func lowerInPlace(text []byte) {
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			text[i] = c + ('a' - 'A')
		}
	}
}
