package persistence

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"moonbase/persistence/vfs"
)

// ids hands out numbers that follow the clock, in microseconds, but keep rising
// when it is set back. A file holds a ceiling that none has passed.
type ids struct {
	last, ceiling atomic.Int64
	mu            sync.Mutex // Held to write the file.
	// failure is the error of ReserveIDs, until NextID has returned it.
	failure atomic.Pointer[error]
	// seen is last as of the latest reserveIDsAhead.
	seen int64
}

// idReserve is how far the ceiling is set ahead: five seconds. After a crash,
// the numbers can lead the clock by as much.
const idReserve = 5_000_000

func (p Paths) ids() string { return filepath.Join(p.Dir, "moonbase.ids") }

// storesIDs is false for a member, whose log holds the last ID.
func (s *Store) storesIDs() bool { return s.options.Member == nil && s.settings.Load().persistent() }

// ErrNoIDs means that ReserveIDs must come first, which waits for the disk.
var ErrNoIDs = errors.New("ERR No IDs are reserved")

// NextID returns a number above every earlier one, and no less than now. It never waits.
func (s *Store) NextID(now int64) (int64, error) {
	for {
		last := s.ids.last.Load()
		id := max(last+1, now)
		if id > s.ids.ceiling.Load() && s.storesIDs() {
			if err := s.ids.failure.Swap(nil); err != nil {
				return 0, fmt.Errorf("MISCONF Cannot store the next ID: %w", *err)
			}
			return 0, ErrNoIDs
		}
		if s.ids.last.CompareAndSwap(last, id) {
			return id, nil
		}
	}
}

// ReserveIDs lets NextID go on from now, or else report why it cannot.
func (s *Store) ReserveIDs(now int64) {
	if err := s.reserveIDs(max(s.LastID()+1, now), now); err != nil {
		s.ids.failure.Store(&err)
	}
}

// LastID is no less than any number that NextID has returned.
func (s *Store) LastID() int64 { return s.ids.last.Load() }

// RaiseIDs makes NextID go on above floor, unless Lua could not hold such numbers.
func (s *Store) RaiseIDs(floor int64) {
	for last := s.LastID(); last < floor && floor < 1<<52; last = s.LastID() {
		s.ids.last.CompareAndSwap(last, floor)
	}
}

// reserveIDs raises the ceiling, unless it has reached need.
func (s *Store) reserveIDs(need, now int64) error {
	s.ids.mu.Lock()
	defer s.ids.mu.Unlock()
	if need <= s.ids.ceiling.Load() {
		return nil
	}
	return s.writeCeiling(max(now+idReserve, need+idReserve/10))
}

func (s *Store) writeCeiling(ceiling int64) error {
	err := vfs.Replace(s.options.FS, s.options.ids(), vfs.Content(fmt.Appendln(nil, ceiling)))
	if err == nil {
		s.ids.ceiling.Store(ceiling)
		s.ids.failure.Store(nil)
	}
	return err
}

// reserveIDsAhead spares a steady user of IDs the wait for the disk.
func (s *Store) reserveIDsAhead() {
	if last := s.ids.last.Load(); last != s.ids.seen && s.storesIDs() {
		s.ids.seen = last
		now := s.options.Now().UnixMicro()
		_ = s.reserveIDs(max(now+idReserve/2, last), now) // NextID reports a failure that lasts.
	}
}

// returnIDs lowers the ceiling at shutdown, so that the next start's IDs do not lead the clock.
func (s *Store) returnIDs() {
	if last := s.ids.last.Load(); last < s.ids.ceiling.Load() {
		_ = s.writeCeiling(last) // The higher one is safe too.
	}
}

func (s *Store) loadIDs() error {
	text, err := vfs.ReadFile(s.options.FS, s.options.ids())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// Lua's numbers are exact up to 53 bits.
	ceiling, err := strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 53)
	if err != nil {
		return fmt.Errorf("%s does not hold a number. Delete it, and IDs go on from the clock", s.options.ids())
	}
	s.ids.seen = int64(ceiling)
	s.ids.last.Store(s.ids.seen)
	s.ids.ceiling.Store(s.ids.seen)
	return nil
}
