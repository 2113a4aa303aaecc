package persistence

import (
	"bufio"
	"fmt"
	"runtime"
	"sync"

	"moonbase/datatypes/keyspace"
	"moonbase/persistence/rdb"
)

// loadSnapshot replaces every key and library with the RDB data that src starts
// with, and returns its length. Unless that is whole, nothing changes. Keys that
// have expired are loaded too, since a log may go on to change them.
func (s *Store) loadSnapshot(src *bufio.Reader, size int64) (int64, error) {
	data, err := s.readSnapshot(src, size)
	if err != nil {
		return 0, err
	}
	tx := s.options.Keyspace.NewTx()
	tx.WantAll()
	if err := tx.Lock(); err != nil {
		return 0, err
	}
	defer tx.Commit()
	return data.size, s.install(tx, data)
}

// dataSet is a snapshot that has been read whole, and is not yet in use.
type dataSet struct {
	keys *keyspace.Loader
	size int64

	mu        sync.Mutex // Guards the rest during reading.
	libraries []string
	auxFields map[string]string
}

func (s *Store) readSnapshot(src *bufio.Reader, size int64) (*dataSet, error) {
	// Beside data that is in use, clients make garbage too, and the heap must not grow ninefold.
	if s.options.Keyspace.Memory() < smallData {
		defer s.options.ExpectGrowth()()
	}
	reader := rdb.NewReader(src, rdb.Options{Size: size, Warn: func(message string) {
		s.options.Log.Warn("snapshot has data that Moonbase does not keep", "what", message)
	}})
	data := &dataSet{keys: s.options.Keyspace.NewLoader(min(runtime.GOMAXPROCS(0), maxLoaders)), auxFields: map[string]string{}}
	var applies []func([]rdb.Record) error
	for _, part := range data.keys.Parts {
		applies = append(applies, func(batch []rdb.Record) error { return data.add(part, batch) })
	}
	if err := reader.Each(applies...); err != nil {
		return nil, err
	}
	data.size = reader.Offset()
	return data, data.keys.Finish()
}

// smallData is as good as an empty keyspace.
const smallData = 1 << 20

// maxLoaders is about as many goroutines as one source can feed.
const maxLoaders = 8

func (data *dataSet) add(part *keyspace.LoaderPart, batch []rdb.Record) error {
	for i := range batch {
		r := &batch[i]
		if r.Kind != rdb.KindKey {
			data.note(r)
			continue
		}
		usage := keyspace.Usage{IdleSeconds: r.Idle, Frequency: r.Freq, HasFrequency: r.HasFreq}
		if err := part.Add(r.DB, r.Key, r.Type, r.Value, r.ExpireAt, usage); err != nil {
			return fmt.Errorf("RDB offset %d, key %.200q: %w", r.Offset, r.Key, err)
		}
	}
	return nil
}

func (data *dataSet) note(r *rdb.Record) {
	data.mu.Lock()
	defer data.mu.Unlock()
	if r.Kind == rdb.KindFunction {
		data.libraries = append(data.libraries, string(r.Text))
	} else {
		data.auxFields[string(r.Key)] = string(r.Text)
	}
}

// install changes nothing if it fails. tx must hold every lock.
func (s *Store) install(tx *keyspace.Tx, data *dataSet) error {
	// The modules go first, as one that leaves may free the name of a library.
	earlier := s.options.Modules()
	s.options.SetModules(data.auxFields[auxModules])
	if err := s.options.SetLibraries(data.libraries); err != nil {
		s.options.SetModules(earlier)
		return fmt.Errorf("cannot load a function library: %w", err)
	}
	tx.Install(data.keys)
	return nil
}
