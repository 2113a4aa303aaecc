// Package conformance replays, in tests, requests whose replies were recorded
// from Redis and Valkey.
//
// A file of cases is JSON Lines, with bytes written as Latin-1 characters. A
// file of known differences has a case's name and the reason on each line.
package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Case is a series of requests on a new connection to an empty server.
type Case struct {
	Name  string
	Kind  string
	Steps []Step
	// KnownDifference is why the case is expected to fail, or empty.
	KnownDifference string `json:"-"`
}

// Step is a request and what its raw reply must be, start with and contain.
type Step struct {
	Send     []Bytes
	Want     Bytes
	Prefix   Bytes `json:"want_prefix"`
	Contains Bytes `json:"want_contains"`
}

// Bytes is binary data.
type Bytes []byte

// UnmarshalText reads one byte from each character.
func (b *Bytes) UnmarshalText(text []byte) error {
	*b = Bytes{}
	for _, c := range string(text) {
		if c > 0xFF {
			return fmt.Errorf("%q is not Latin-1", c)
		}
		*b = append(*b, byte(c))
	}
	return nil
}

// Load reads the cases and marks those that are known to differ.
func Load(t testing.TB, casesFile, differencesFile string) []Case {
	t.Helper()
	data, err := os.ReadFile(casesFile)
	require.NoError(t, err)
	var cases []Case
	for line := range bytes.Lines(data) {
		var c Case
		require.NoError(t, json.Unmarshal(line, &c))
		cases = append(cases, c)
	}

	data, err = os.ReadFile(differencesFile)
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		name, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == "" || strings.HasPrefix(name, "#") {
			continue
		}
		i := slices.IndexFunc(cases, func(c Case) bool { return c.Name == name })
		require.NotEqual(t, -1, i, "%s lists %s, which is not a case", differencesFile, name)
		require.NotEmpty(t, reason, "%s gives no reason for %s", differencesFile, name)
		cases[i].KnownDifference = strings.TrimSpace(reason)
	}
	return cases
}

// Replay sends each request through call, which returns the raw reply. It fails
// t if a reply differs, or if a known difference has gone.
func (c Case) Replay(t testing.TB, call func(args [][]byte) []byte) {
	t.Helper()
	for _, step := range c.Steps {
		args := make([][]byte, len(step.Send))
		for i, word := range step.Send {
			args[i] = word
		}
		if got := call(args); !step.accepts(got) {
			if c.KnownDifference == "" {
				t.Errorf("sent %.600q\nwant %.600q\ngot  %.600q", args, step.wanted(), got)
			}
			return
		}
	}
	if c.KnownDifference != "" {
		t.Errorf("%s passes; remove it from the known differences", c.Name)
	}
}

func (s Step) accepts(got []byte) bool {
	return (s.Want == nil || bytes.Equal(got, s.Want)) && bytes.HasPrefix(got, s.Prefix) && bytes.Contains(got, s.Contains)
}

func (s Step) wanted() string {
	if s.Want != nil {
		return string(s.Want)
	}
	return fmt.Sprintf("%s...%s", s.Prefix, s.Contains)
}
