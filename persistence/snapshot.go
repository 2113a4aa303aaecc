package persistence

import (
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/resp"
	"moonbase/persistence/rdb"
)

// cutRetry is how long a snapshot waits before it tries again for the locks that a slow script holds.
const cutRetry = 50 * time.Millisecond

// writeSnapshot writes every key and library as of one moment, while writes go
// on. atCut runs at that moment, under every lock.
func (s *Store) writeSnapshot(j *job, dst io.Writer, atCut func()) error {
	clients, err := newYielder()
	if err != nil {
		return err
	}
	defer clients.close()
	tx := s.options.Keyspace.NewTx()
	if err := j.lockAll(tx); err != nil {
		return err
	}
	encoder := keyEncoder{s.options.Keyspace, rdb.Encoder{Compress: s.settings.Load().Compress, Target: j.target}}
	early := &earlyCopies{fresh: encoder, encoder: encoder, small: new(records), spare: new(records)}
	snapshot, code := tx.Snapshot(early.add), s.code()
	atCut()
	tx.Commit()

	w := s.beginSnapshot(j, dst, code)
	for _, size := range snapshot.Sizes() {
		w.Size(size.DB, size.Keys, size.Volatile)
	}

	walked := new(records)
	visit := func(db int, it keyspace.Item) { walked.add(&encoder, db, it) }
	for more := true; more; {
		more = snapshot.Step(visit)
		err := s.keySaveDelay(j, walked.keys)
		if err == nil {
			err = walked.drain(w)
		}
		if err == nil {
			err = early.drain(w)
		}
		if err != nil {
			snapshot.Abandon()
			return err
		}
		clients.yield()
	}
	j.version, err = w.Finish()
	return err
}

// auxModules is the auxiliary field that holds the deployed modules. Redis and Valkey pass over it.
const auxModules = "moonbase-modules"

// storedCode is the Lua that is kept with the data.
type storedCode struct {
	libraries []string
	modules   string
}

// code is called under every lock.
func (s *Store) code() storedCode { return storedCode{s.options.Libraries(), s.options.Modules()} }

// beginSnapshot writes all that comes before the keys.
func (s *Store) beginSnapshot(j *job, dst io.Writer, code storedCode) *rdb.Writer {
	w := rdb.NewWriter(dst, rdb.VersionBase)
	for _, field := range slices.Concat(s.options.AuxFields, j.auxFields) {
		w.Aux(field[0], field[1])
	}
	w.Aux("ctime", strconv.FormatInt(s.options.Now().Unix(), 10))
	w.Aux("used-mem", strconv.FormatInt(s.options.Keyspace.Memory(), 10))
	if code.modules != "" {
		w.Aux(auxModules, code.modules)
	}
	for _, source := range code.libraries {
		w.Function([]byte(source))
	}
	return w
}

// lockAll takes every lock. A background job keeps trying while a slow script holds some,
// and holds none meanwhile.
func (j *job) lockAll(tx *keyspace.Tx) error {
	for j.ctx.Err() == nil {
		tx.WantAll()
		if err := tx.Lock(); err == nil || !j.background {
			return err
		}
		time.Sleep(cutRetry)
	}
	return j.ctx.Err()
}

// keySaveDelay waits as long as KeyDelay asks, and returns an error if the job must end.
func (s *Store) keySaveDelay(j *job, keys int) error {
	if delay := s.settings.Load().KeyDelay * time.Duration(keys); delay > 0 {
		select {
		case <-time.After(delay):
		case <-j.ctx.Done():
		}
	}
	return j.ctx.Err()
}

// records are encoded keys that have yet to be written.
type records struct {
	data  []byte
	runs  []run
	keys  int
	needs rdb.Version
}

// run is the records of one database, up to an offset in data.
type run struct{ db, end int }

// keptRecords is the largest buffer of records that is used again.
const keptRecords = 1 << 20

// keyEncoder is for one goroutine at a time. An unused one may be copied.
type keyEncoder struct {
	keyspace *keyspace.Keyspace
	rdb.Encoder
}

func (r *records) add(encoder *keyEncoder, db int, it keyspace.Item) {
	var needs rdb.Version
	if size := it.Memory(); size >= keyspace.LargeItem && size > cap(r.data)-len(r.data) {
		// Growing in steps would leave several copies, and slices.Grow would touch every page.
		r.data = append(resp.NewBuffer(len(r.data)+size, 2*(len(r.data)+size)), r.data...)
	}
	usage := encoder.keyspace.Usage(it)
	r.data, needs = encoder.AppendKey(r.data, &rdb.Record{
		Key: it.Key(), Type: it.Type(), Value: it.Value(), ExpireAt: it.Deadline(),
		Idle: usage.IdleSeconds, Freq: usage.Frequency, HasFreq: usage.HasFrequency,
	})
	r.needs = max(r.needs, needs)
	r.keys++
	if last := len(r.runs) - 1; last >= 0 && r.runs[last].db == db {
		r.runs[last].end = len(r.data)
	} else {
		r.runs = append(r.runs, run{db, len(r.data)})
	}
}

func (r *records) drain(w *rdb.Writer) (err error) {
	start := 0
	for _, run := range r.runs {
		err, start = w.Keys(run.db, r.data[start:run.end], r.needs), run.end
	}
	if cap(r.data) > keptRecords {
		resp.Recycle(r.data)
		r.data = nil
	}
	*r = records{data: r.data[:0], runs: r.runs[:0]}
	return err
}

// earlyCopies gathers the old values of keys that are written before the snapshot's walk has
// reached them. They are written out at its next step, so they take little memory.
type earlyCopies struct {
	fresh keyEncoder // Copied for each large value.

	mu      sync.Mutex
	encoder keyEncoder
	small   *records
	large   []*records
	spare   *records // Belongs to drain.
}

func (o *earlyCopies) add(db int, it keyspace.Item) {
	var own *records
	if it.Memory() >= keyspace.LargeItem { // Encoding it under mu would hold up other writers.
		own = new(records)
		own.add(new(o.fresh), db, it)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if own != nil {
		o.large = append(o.large, own)
	} else {
		o.small.add(&o.encoder, db, it)
	}
}

func (o *earlyCopies) drain(w *rdb.Writer) error {
	o.mu.Lock()
	large := o.large
	o.small, o.spare, o.large = o.spare, o.small, nil
	o.mu.Unlock()
	for _, r := range large {
		if err := r.drain(w); err != nil {
			return err
		}
	}
	return o.spare.drain(w)
}
