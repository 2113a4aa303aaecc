package rdb

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever reads without an error must be written and read again as the same.

var fuzzOptions = Options{Warn: func(string) {}}

func FuzzFile(f *testing.F) {
	for _, file := range fixtures(f) {
		clear(file[len(file)-8:]) // so that a changed file passes its checksum
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if records, err := readAll(file, fuzzOptions); err == nil {
			requireRoundTrip(t, records)
		}
	})
}

func fuzzValue(t *testing.T, body []byte, version Version) {
	payload := appendFooter(body[:len(body):len(body)], 0, version)
	if kind, v, err := ReadDump(payload, fuzzOptions); err == nil {
		requireRoundTrip(t, []Record{{Type: kind, Value: v}})
	}
	if sources, err := ReadFunctionDump(payload, fuzzOptions); err == nil {
		again, err := ReadFunctionDump(new(Encoder).AppendFunctionDump(nil, sources), fuzzOptions)
		require.NoError(t, err)
		require.Equal(t, sources, again)
	}
}

// fixtureValues returns the fixtures' values as their servers encoded them.
func fixtureValues(f *testing.F) (bodies [][]byte) {
	for _, file := range fixtures(f) {
		records, err := readAll(file, Options{})
		require.NoError(f, err)
		for i, r := range records[:len(records)-1] {
			if r.Kind == KindKey && r.ExpireAt == 0 && r.DB == records[i+1].DB {
				encoded := file[r.Offset:records[i+1].Offset]
				bodies = append(bodies, append([]byte{encoded[0]}, encoded[2+len(r.Key):]...))
			}
		}
	}
	return bodies
}

func FuzzPayload(f *testing.F) {
	f.Add([]byte("\xf5\x01a"))
	for _, body := range fixtureValues(f) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		fuzzValue(t, body, VersionReleased)
		fuzzValue(t, body, versionValkey)
	})
}

// FuzzPacked reaches listpacks, ziplists, intsets and zipmaps without compression.
func FuzzPacked(f *testing.F) {
	for _, body := range fixtureValues(f) {
		if int(body[0]) < len(layouts) && layouts[body[0]] != plain {
			in := newInput(Options{}, nil, body[1:])
			f.Add(body[0], in.appendString(nil))
		}
	}
	f.Fuzz(func(t *testing.T, encoding byte, packed []byte) {
		fuzzValue(t, new(Encoder).appendString([]byte{encoding}, packed), VersionBase)
	})
}
