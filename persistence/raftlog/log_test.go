package raftlog

import (
	"bufio"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"

	"moonbase/datatypes/resp"
	"moonbase/persistence/aof"
	"moonbase/persistence/rdb"
	"moonbase/persistence/vfs"
	"moonbase/persistence/vfs/vfstest"
)

var testPaths = Paths{Dir: "/data", LogDir: "/data/log", LogName: "appendonly.aof"}

func open(t *testing.T, fsys vfs.FS) *Log {
	l, err := Open(Options{FS: fsys, Paths: testPaths, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return l
}

func draftOf(l *Log, base Base) (*Draft, error) {
	return l.NewDraft(func(out *vfs.Output) error {
		w, field := rdb.NewWriter(out, rdb.VersionBase), base.AuxField()
		w.Aux(field[0], field[1])
		_, err := w.Finish()
		return err
	})
}

func entryAt(index, term uint64) *pb.Entry {
	text := fmt.Appendf(nil, "%d/%d", index, term)
	write := Write{Stamp{int64(index), int64(term)}, slices.Repeat(text, int(index%3)*200), resp.AppendCommand(nil, []byte("SET"), text, make([]byte, index%5*5000))}
	return &pb.Entry{Index: &index, Term: &term, Data: write.Encode()}
}

// story is what a log has been told. terms has the term of each entry, by index.
type story struct {
	*Log
	random       *rand.Rand
	base         Base
	terms        []uint64
	term, commit uint64
	// safe is how many of terms no crash may lose.
	safe int
}

// step does one thing to the log, again and again until it succeeds.
func (s *story) step() {
	retry := func(do func() error) {
		for do() != nil {
			for s.Check() != nil {
				continue
			}
		}
	}
	last := uint64(len(s.terms) - 1)
	switch s.random.IntN(8) {
	case 0: // A rewrite, during which more is appended.
		r, err := s.BeginRewrite()
		if err != nil {
			return
		}
		defer r.End()
		s.base.Index = r.CutAfter(last)
		if s.base.Index != last {
			return
		}
		s.base.Term, s.commit = s.terms[last], last
		retry(func() error { return s.Append(nil, last) })
		if s.random.IntN(2) == 0 {
			s.append(retry, last+1)
		}
		if draft, err := draftOf(s.Log, s.base); err == nil {
			_ = r.Publish(s.base, draft)
		}
	case 1: // A snapshot from a leader.
		s.term++
		s.commit, s.safe = last+3, int(s.commit)+1
		s.base.Index, s.base.Term = s.commit, s.term
		retry(func() error {
			draft, err := draftOf(s.Log, s.base)
			if err != nil {
				return err
			}
			return s.Install(draft)
		})
		s.terms = append(s.terms, s.term, s.term, s.term)
		s.safe = len(s.terms)
	case 2, 3: // A new leader replaces some entries.
		s.term++
		s.append(retry, s.commit+1+s.random.Uint64N(last-s.commit+1))
	default:
		s.append(retry, last+1)
	}
}

func (s *story) append(retry func(func() error), from uint64) {
	var entries []*pb.Entry
	s.terms, s.safe = s.terms[:from], int(from)
	for i := range 1 + s.random.Uint64N(5) {
		entries, s.terms = append(entries, entryAt(from+i, s.term)), append(s.terms, s.term)
	}
	s.commit = max(s.commit, s.random.Uint64N(from))
	retry(func() error {
		// A part may have been stored, which Raft would not ask for again.
		for len(entries) > 0 {
			if term, _ := s.Term(entries[0].GetIndex()); term != s.term {
				break
			}
			entries = entries[1:]
		}
		return s.Append(entries, s.commit)
	})
	s.safe = len(s.terms)
}

// check compares a log with the first entries of the story, and with what Redis would load.
func check(t *testing.T, fsys vfs.FS, terms []uint64) {
	l := open(t, fsys)
	require.GreaterOrEqual(t, int(l.last), len(terms)-1, "acknowledged entries are lost")
	var stored, loaded []string
	for index := l.base.Index + 1; index <= l.last; index++ {
		entries, err := l.Entries(index, index+1, math.MaxUint64)
		require.NoError(t, err)
		term := entries[0].GetTerm()
		if index < uint64(len(terms)) {
			require.Equal(t, terms[index], term)
		}
		require.Equal(t, entryAt(index, term).GetData(), entries[0].GetData())
		stored = append(stored, fmt.Sprintf("%d/%d", index, term))
	}
	require.NoError(t, aof.Read(fsys, l.folder.Files(), aof.Loader{
		Snapshot: func(_ *bufio.Reader, size int64) (int64, error) { return size, nil },
		Command: func(args [][]byte) error {
			loaded = append(loaded, string(args[1]))
			return nil
		},
	}))
	require.Equal(t, stored, loaded)
}

func TestNoCrashOrFullDiskLosesAnEntry(t *testing.T) {
	for seed := range uint64(12) {
		fsys, random := vfstest.New(testPaths.Dir), rand.New(rand.NewPCG(seed, 0))
		s := &story{Log: open(t, fsys), random: random, terms: []uint64{0, 1}, term: 1, commit: 1, safe: 2}
		s.base = Base{Cluster: NewID(), Index: 1, Term: 1, Membership: Membership{Members: []Member{{ID: s.Identity().Node}}}}
		draft, err := draftOf(s.Log, s.base)
		require.NoError(t, err)
		require.NoError(t, s.Found(s.base.Cluster, draft))
		fsys.SetHook(func(op, path string, crash func(*rand.Rand) *vfstest.FS) error {
			if random.IntN(3) == 0 {
				check(t, crash(random), s.terms[:s.safe])
			}
			if seed%2 == 1 && (op == "write" || op == "create" || op == "rename" || op == "sync" && path == testPaths.LogDir) && random.IntN(15) == 0 {
				return syscall.ENOSPC
			}
			return nil
		})
		for range 25 {
			s.step()
		}
		fsys.SetHook(nil)
		require.NoError(t, s.Close())
		check(t, fsys, s.terms)
		require.Equal(t, s.commit, open(t, fsys).Commit(), "a clean stop records the commit")
	}
}

func TestASnapshotMustArriveWhole(t *testing.T) {
	l := open(t, vfstest.New(testPaths.Dir))
	base := Base{Cluster: NewID(), Index: 7, Term: 2, Membership: Membership{Members: []Member{{ID: NewID()}}}}
	draft, err := draftOf(l, base)
	require.NoError(t, err)
	file, err := vfs.ReadFile(l.fs, draft.path)
	require.NoError(t, err)
	_, received, err := l.Receive(strings.NewReader(string(file)))
	require.NoError(t, err)
	require.Equal(t, base, received)
	for _, bad := range []string{string(file[:len(file)-1]), string(file) + "x", strings.Replace(string(file), `"Index":7`, `"Index":8`, 1), ""} {
		_, _, err := l.Receive(strings.NewReader(bad))
		require.Error(t, err)
	}
}

func FuzzParseBatch(f *testing.F) {
	id := NewID()
	_, data, _ := pb.MarshalConfChange(NewChange(pb.ConfChangeAddNode, id, Membership{Members: []Member{{ID: id}}}))
	f.Add(appendBatch(nil, []*pb.Entry{entryAt(5, 2), {Index: new(uint64(6))}, {Type: pb.EntryConfChange.Enum(), Data: data}}, 4))
	f.Add(appendBatch(nil, nil, 9))
	f.Fuzz(func(t *testing.T, batch []byte) {
		entries, commit, err := parseBatch(batch)
		if err != nil {
			return
		}
		written := appendBatch(nil, entries, commit)
		again, _, err := parseBatch(written)
		require.NoError(t, err)
		require.Equal(t, written, appendBatch(nil, again, commit))
	})
}
