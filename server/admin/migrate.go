package admin

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/server/command"
	"moonbase/server/config"
)

func (a *Admin) migrateCommands() []*command.Spec {
	return command.Group("generic", []*command.Spec{
		{Name: "migrate", Arity: -6, Flags: command.Write | command.OwnTriggers, Categories: "dangerous", Since: "2.6.0",
			Keys:    command.Keys(command.KeySpec{Flags: command.RW | command.Access | command.Delete, First: 3, Last: 3, Step: 1, Find: findMigrateKeys}),
			Syntax:  "host port key destination-db timeout [COPY] [REPLACE] [AUTH password|AUTH2 username password] [KEYS key [key ...]]",
			Summary: "Moves keys to another server.", Run: a.handler(migrateCommand)},
	})
}

type migrateOptions struct {
	copy, replace bool
	credentials   [][]byte
	// The keys are the arguments from FirstKey up to endKey.
	firstKey, endKey int
}

func parseMigrateOptions(args [][]byte) (migrateOptions, error) {
	o := migrateOptions{firstKey: 3, endKey: 4}
	for i := 6; i < len(args); i++ {
		switch rest := args[i+1:]; {
		case command.IsWord(args[i], "copy"):
			o.copy = true
		case command.IsWord(args[i], "replace"):
			o.replace = true
		case command.IsWord(args[i], "auth") && len(rest) >= 1:
			o.credentials, i = rest[:1], i+1
		case command.IsWord(args[i], "auth2") && len(rest) >= 2:
			o.credentials, i = rest[:2], i+2
		case !command.IsWord(args[i], "keys"):
			return o, command.ErrSyntax
		case len(args[3]) > 0:
			return o, errors.New("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
		default:
			o.firstKey, o.endKey = i+1, len(args)
			return o, nil
		}
	}
	return o, nil
}

func findMigrateKeys(indexes []int, args [][]byte) []int {
	o, _ := parseMigrateOptions(args)
	for i := o.firstKey; i < o.endKey; i++ {
		indexes = append(indexes, i)
	}
	return indexes
}

var errMigrateInterrupted = errors.New("TRYAGAIN this server stopped taking writes during MIGRATE, so the keys are on both servers")

// migration is one call of MIGRATE.
type migration struct {
	call
	migrateOptions
	timeout time.Duration
	keys    []*migratedKey
	// target is nil until the first transfer. Its connection closes when ctx ends.
	target *migrateTarget
	ctx    context.Context
}

// migratedKey is a key on its way to the target.
type migratedKey struct {
	name    []byte
	watcher keyspace.Watcher
	// request, unless nil, is what the next transfer sends.
	request [][]byte
	// taken says that the target has accepted the last request.
	taken bool
}

func migrateCommand(c call) error {
	options, err := parseMigrateOptions(c.Args)
	if err != nil {
		return err
	}
	ms, err := command.ParseInt(c.Args[5])
	if err != nil {
		return err
	}
	if _, err := command.ParseInt(c.Args[4]); err != nil {
		return err
	}
	if c.Tx.Replaying() {
		return command.ErrNotInLog
	}
	if c.Nested && c.Tx.UndoEnabled() { // The transaction could be run again, but the target cannot forget.
		if err := c.LockEverything(); err != nil {
			return err
		}
	}
	if ms <= 0 {
		ms = 1000
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func(stopped <-chan struct{}) {
		select {
		case <-stopped:
			cancel()
		case <-ctx.Done():
		}
	}(c.Engine.Stopped())

	m := migration{call: c, migrateOptions: options, timeout: command.Milliseconds(ms), ctx: ctx}
	if m.findKeys(); len(m.keys) == 0 {
		c.Reply.Status("NOKEY")
		return nil
	}
	if c.Nested { // What encloses it is atomic, and so cannot give up its locks.
		err = m.transferLocked()
	} else {
		err = m.transferUnlocked()
	}
	for _, key := range m.keys { // Each that the target has taken, even if others failed.
		if key.taken && !m.copy && c.DB.Peek(key.name).Exists() {
			err = cmp.Or(c.Delete(key.name), err)
		}
	}
	if err != nil {
		return err
	}
	return c.ReplyOK()
}

// findKeys lists each key that exists, once.
func (m *migration) findKeys() {
	seen := map[string]bool{}
	for _, name := range m.Args[m.firstKey:m.endKey] {
		if !seen[string(name)] && m.DB.Lookup(name).Exists() {
			seen[string(name)] = true
			m.keys = append(m.keys, &migratedKey{name: name, request: m.requestFor(name, m.replace)})
		}
	}
}

// requestFor returns the command that makes the target's key what this server's is.
func (m *migration) requestFor(key []byte, replace bool) [][]byte {
	it := m.DB.Peek(key)
	if !it.Exists() {
		return [][]byte{[]byte("DEL"), key}
	}
	var ttl int64
	if it.Deadline() != keyspace.NoDeadline {
		ttl = max(it.Deadline()-m.Tx.Now(), 1)
	}
	request := [][]byte{[]byte("RESTORE"), key, command.Decimal(ttl), m.DumpValue(it.Type(), it.Value())}
	if replace {
		request = append(request, []byte("REPLACE"))
	}
	return request
}

// transferUnlocked ends the transaction, sends the keys while others go on using
// them, and locks them again. Those that have changed meanwhile are sent once more,
// under the locks. If it cannot lock them for writing, none counts as taken.
func (m *migration) transferUnlocked() error {
	for _, key := range m.keys {
		m.DB.Watch(&key.watcher, key.name)
		defer m.Engine.Keyspace.Unwatch(&key.watcher)
	}
	m.Tx.Stall()
	m.Tx.Commit()
	refusal := m.transfer()
	if m.copy {
		return refusal
	}
	if err := m.lockTaken(); err != nil {
		m.keys = nil
		return err
	}

	changed := false
	for _, key := range m.keys {
		if key.taken && !m.Tx.Unchanged(&key.watcher) {
			key.request, key.taken, changed = m.requestFor(key.name, true), false, true
		}
	}
	if changed && !isLinkError(refusal) {
		return cmp.Or(m.transferLocked(), refusal)
	}
	return refusal
}

// lockTaken starts the transaction that deletes the keys which the target has taken.
func (m *migration) lockTaken() error {
	if !slices.ContainsFunc(m.keys, func(key *migratedKey) bool { return key.taken }) {
		return nil
	}
	allowed, err := m.Relock()
	if err == nil && !allowed {
		return errMigrateInterrupted
	}
	return err
}

// transferLocked is transfer under the locks. As with a slow script, those who
// need them get BUSY once busy-reply-threshold has passed.
func (m *migration) transferLocked() error {
	m.Tx.Stall()
	if threshold := command.Milliseconds(config.BusyReplyThreshold.In(m.Engine.Config)); threshold > 0 {
		overdue := make(chan struct{})
		defer m.Engine.Clock.AfterFunc(threshold, func() { close(overdue) })()
		finished := make(chan struct{})
		var watchdog sync.WaitGroup
		watchdog.Go(func() {
			select {
			case <-overdue:
				m.Tx.MarkBusy()
				<-finished
				m.Tx.ClearBusy()
			case <-finished:
			}
		})
		defer watchdog.Wait()
		defer close(finished)
	}
	return m.transfer()
}

// transfer sends the keys' requests, and notes which were accepted. It returns the
// failure of the connection, or else the first refusal. It does not use the transaction.
func (m *migration) transfer() (refusal error) {
	if err := m.connect(); err != nil {
		return err
	}
	var sent []*migratedKey
	for _, key := range m.keys {
		if key.request == nil {
			continue
		}
		if err := m.target.send(key.request...); err != nil {
			return err
		}
		key.request, sent = nil, append(sent, key)
	}
	for _, key := range sent {
		err := m.target.receive()
		if isLinkError(err) {
			return err
		}
		key.taken, refusal = err == nil, cmp.Or(refusal, err)
	}
	return refusal
}

func (m *migration) connect() (err error) {
	if m.target != nil {
		return nil
	}
	m.target, err = dialMigrateTarget(m.ctx, net.JoinHostPort(string(m.Args[1]), string(m.Args[2])), m.timeout)
	if err == nil && m.credentials != nil {
		err = m.target.do(append([][]byte{[]byte("AUTH")}, m.credentials...)...)
	}
	if err == nil {
		err = m.target.do([]byte("SELECT"), m.Args[4])
	}
	return err
}
