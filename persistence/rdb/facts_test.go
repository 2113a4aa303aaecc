package rdb

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/datatypes/hash"
	"moonbase/datatypes/list"
	"moonbase/datatypes/set"
	"moonbase/datatypes/str"
	"moonbase/datatypes/stream"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
)

// facts describes data as text, under names such as "0/key length". The same
// names come from decoded records and from a server's replies.
type facts map[string]string

func (f facts) add(name string, fact any) {
	text := fmt.Sprintf("%+q", fmt.Sprint(fact))
	if text = text[1 : len(text)-1]; len(text) > 100 {
		text = fmt.Sprintf("%.40s... %.8x", text, sha256.Sum256([]byte(text)))
	}
	f[name] = text
}

func (f facts) addRecord(r Record) {
	switch r.Kind {
	case KindFunction:
		f.add("function", string(r.Text))
	case KindKey:
		name := fmt.Sprintf("%d/%s", r.DB, r.Key)
		f.add(name+" expiry", r.ExpireAt)
		f.addValue(name, r.Type, r.Value)
	}
}

func (f facts) addValue(name string, t value.Type, v value.Value) {
	var items []string
	switch t {
	case value.String:
		items = append(items, string((*str.String)(&v).Bytes()))
	case value.List:
		l := (*list.List)(&v)
		for element := range l.Walk(list.Head, 0, l.Len()) {
			items = append(items, string(element))
		}
	case value.Set:
		for member := range (*set.Set)(&v).All() {
			items = append(items, string(member))
		}
		slices.Sort(items)
	case value.ZSet:
		z := (*zset.ZSet)(&v)
		for member, score := range z.Range(0, z.Len(), false) {
			items = append(items, fmt.Sprint(string(member), "=", score))
		}
	case value.Hash:
		h := (*hash.Hash)(&v)
		for field, val := range h.All() {
			items = append(items, fmt.Sprintf("%s=%s@%d", field, val, h.Deadline(field)))
		}
		slices.Sort(items)
	case value.Stream:
		s := (*stream.Stream)(&v)
		for e := range s.Range(stream.ID{}, stream.MaxID, false) {
			var fields []string
			for field, val := range e.Fields() {
				fields = append(fields, string(field), string(val))
			}
			items = append(items, fmt.Sprint([]any{e.ID, fields}))
		}
		f.addStream(name, s)
	}
	f.add(name+" "+t.String(), items)
}

// addStream uses the names of XINFO STREAM FULL.
func (f facts) addStream(name string, s *stream.Stream) {
	f.add(name+" radix-tree-keys", s.Nodes())
	f.add(name+" last-generated-id", s.History().LastID)
	f.add(name+" max-deleted-entry-id", s.History().MaxDeletedID)
	f.add(name+" entries-added", s.History().EntriesAdded)
	f.add(name+" recorded-first-entry-id", s.FirstID())
	for g := range s.Groups() {
		group := name + " " + g.Name()
		f.add(group+" last-delivered-id", g.Position().LastID)
		f.add(group+" entries-read", orNil(g.Position().EntriesRead, g.Position().EntriesRead != stream.Unknown))
		f.add(group+" lag", orNil(s.Lag(g)))
		var pending [][]any
		for p := range g.PendingRange(stream.ID{}, stream.MaxID, nil) {
			owner := ""
			if p.Consumer != nil {
				owner = p.Consumer.Name()
			}
			pending = append(pending, []any{p.ID, owner, p.DeliveredAt, p.Deliveries})
		}
		f.add(group+" pending", pending)
		for c := range g.Consumers() {
			f.add(group+" "+c.Name()+" seen-time", c.Activity().Seen)
			f.add(group+" "+c.Name()+" active-time", c.Activity().Active)
		}
	}
}

func orNil(n int64, known bool) any {
	if !known {
		return nil
	}
	return n
}

// requireFacts checks that got has all of want. Older servers tell fewer facts.
func requireFacts(t *testing.T, want, got facts) {
	t.Helper()
	require.NotEmpty(t, want)
	for name, fact := range want {
		require.Equal(t, fact, got[name], name)
	}
}

// readAll returns a file's records, each with memory of its own.
func readAll(file []byte, options Options) (all []Record, err error) {
	err = NewReader(bufio.NewReader(bytes.NewReader(file)), options).Each(func(records []Record) error {
		for _, r := range records {
			r.Key, r.Text, r.Value.Packed = bytes.Clone(r.Key), bytes.Clone(r.Text), bytes.Clone(r.Value.Packed)
			all = append(all, r)
		}
		return nil
	})
	return all, err
}

func factsOf(records []Record) facts {
	f := facts{}
	for _, r := range records {
		f.addRecord(r)
	}
	return f
}

// memoryFile is a file that can be mended.
type memoryFile struct{ bytes.Buffer }

func (f *memoryFile) WriteAt(b []byte, offset int64) (int, error) {
	return copy(f.Bytes()[offset:], b), nil
}

func writeAll(t testing.TB, records []Record, compress bool) ([]byte, Version) {
	var file memoryFile
	w, e := NewWriter(&file, VersionBase), Encoder{Compress: compress}
	for _, r := range records {
		switch r.Kind {
		case KindAux:
			w.Aux(string(r.Key), string(r.Text))
		case KindFunction:
			w.Function(r.Text)
		case KindKey:
			encoded, needs := e.AppendKey(nil, &r)
			require.NoError(t, w.Keys(r.DB, encoded, needs))
		}
	}
	version, err := w.Finish()
	require.NoError(t, err)
	return file.Bytes(), version
}
