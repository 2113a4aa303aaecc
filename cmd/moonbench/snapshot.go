package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"moonbase/datatypes/str"
	"moonbase/datatypes/value"
	"moonbase/persistence/rdb"
)

// A trial loads a snapshot and then takes one under writes. It is slow, so these
// three groups share each trial's figures.
const (
	loadTime = iota
	extraMemory
	longestStall
)

type trial [3]float64

func init() {
	rows := []row{{name: "1 million keys", items: 1e6}, {name: "10 million keys", items: 1e7}}
	groups = append(groups,
		group{name: "snapshot load", unit: "s", compare: figureOfTrials(loadTime), rows: rows},
		group{name: "snapshot memory", unit: "extra MB", compare: figureOfTrials(extraMemory), rows: rows},
		group{name: "snapshot stall", unit: "longest ms", compare: figureOfTrials(longestStall), rows: rows})
}

// trials holds the rounds of each program, by the number of keys.
var trials = map[int][][]trial{}

func figureOfTrials(figure int) func(row, []string) ([][]float64, error) {
	return func(r row, programs []string) (samples [][]float64, err error) {
		if trials[r.items] == nil {
			trials[r.items], err = runTrials(r.items, programs)
		}
		for _, rounds := range trials[r.items] {
			var figures []float64
			for _, t := range rounds {
				figures = append(figures, t[figure])
			}
			samples = append(samples, figures)
		}
		return samples, err
	}
}

// runTrials gives every program the same file. Above a million keys, one round is long enough.
func runTrials(keys int, programs []string) ([][]trial, error) {
	dir, err := os.MkdirTemp("", "moonbench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	original, loaded := filepath.Join(dir, "original"), filepath.Join(dir, "dump.rdb")
	if err := writeStrings(original, keys); err != nil {
		return nil, err
	}
	results := make([][]trial, len(programs))
	for round := 0; round < *rounds && (round == 0 || keys <= 1e6); round++ {
		for i, program := range programs {
			if err := os.Link(original, loaded); err != nil {
				return nil, err
			}
			t, err := runTrial(program, i == 0, dir, keys)
			if err = errors.Join(err, os.Remove(loaded)); err != nil {
				return nil, fmt.Errorf("%s: %w", program, err)
			}
			results[i] = append(results[i], t)
		}
	}
	return results, nil
}

func value64() string { return (rand.Text() + rand.Text() + rand.Text())[:64] }

func writeStrings(path string, keys int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := rdb.NewWriter(file, rdb.VersionBase)
	w.Size(0, keys, 0)
	var encoder rdb.Encoder
	var key, record []byte
	for i, text := 0, []byte(value64()); i < keys; i++ {
		key = fmt.Appendf(key[:0], "k:%012d", i)
		record, _ = encoder.AppendKey(record[:0], &rdb.Record{Key: key, Type: value.String, Value: str.Of(text)})
		_ = w.Keys(0, record, rdb.VersionBase) // Finish has the error.
	}
	_, err = w.Finish()
	return errors.Join(err, file.Sync(), file.Close())
}

func runTrial(program string, moonbase bool, dir string, keys int) (t trial, err error) {
	began := time.Now()
	s, err := start(program, moonbase, false, []string{"--dir", dir})
	if err != nil {
		return t, err
	}
	defer s.stop()
	if err := s.await("loading:0", 2*time.Millisecond, func() {}); err != nil {
		return t, err
	}
	t[loadTime] = time.Since(began).Seconds()
	if size, err := s.DBSize(ctx).Result(); size != int64(keys) {
		return t, errors.Join(fmt.Errorf("it loaded %d keys of %d", size, keys), err)
	}
	if moonbase {
		time.Sleep(4 * time.Second) // It frees the load's garbage, whose room would hide growth.
	}

	writers := s.command(1, *client, "-p", s.port, "-q", "-l", "-c", "8", "-P", "16", "-n", "1000000000",
		"-r", strconv.Itoa(keys), "SET", key, value64())
	if err := writers.Start(); err != nil {
		return t, err
	}
	defer func() { _, _ = writers.Process.Kill(), writers.Wait() }()
	done, stall := make(chan struct{}), make(chan time.Duration)
	go func() { stall <- s.longestWait(done) }()
	t[extraMemory], err = s.growthWhileSaving(time.Duration(keys) * 20 * time.Nanosecond)
	close(done)
	t[longestStall] = (<-stall).Seconds() * 1000
	return t, err
}

// await calls meanwhile at each interval, until INFO has the line.
func (s *server) await(line string, interval time.Duration, meanwhile func()) error {
	for {
		meanwhile()
		info, err := s.Info(ctx, "persistence").Result()
		if err != nil || strings.Contains(info, "\n"+line) {
			return err
		}
		time.Sleep(interval)
	}
}

// longestWait writes to a key each millisecond until done, and returns the longest wait.
func (s *server) longestWait(done <-chan struct{}) (longest time.Duration) {
	for i := 0; ; i++ {
		began := time.Now()
		s.Set(ctx, "probe:"+strconv.Itoa(i%10_000), i, 0) // A server that fails ends the trial.
		longest = max(longest, time.Since(began))
		select {
		case <-done:
			return longest
		case <-time.After(time.Millisecond):
		}
	}
}

// growthWhileSaving is the most megabytes that a server and its child gain during BGSAVE.
func (s *server) growthWhileSaving(interval time.Duration) (float64, error) {
	_, before, err := s.usage()
	if err = errors.Join(err, s.BgSave(ctx).Err()); err != nil {
		return 0, err
	}
	peak := before
	err = s.await("rdb_bgsave_in_progress:0", interval, func() {
		_, resident, _ := s.usage()
		peak = max(peak, resident+s.privateToChildren())
	})
	if info := s.Info(ctx, "persistence").Val(); err == nil && !strings.Contains(info, "rdb_last_bgsave_status:ok") {
		err = errors.New("the snapshot failed")
	}
	return float64(peak-before) / 1e6, err
}

// privateToChildren is the bytes that forked children no longer share with the
// server. A child that has just ended counts as none.
func (s *server) privateToChildren() (private int) {
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", s.cmd.Process.Pid))
	for child := range strings.FieldsSeq(string(children)) {
		rollup, _ := os.ReadFile("/proc/" + child + "/smaps_rollup")
		_, rest, _ := strings.Cut(string(rollup), "Private_Dirty:")
		var kilobytes int
		_, _ = fmt.Sscan(rest, &kilobytes)
		private += kilobytes << 10
	}
	return private
}
