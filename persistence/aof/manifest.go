package aof

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"moonbase/datatypes/resp"
)

// The kinds of file in a manifest.
const (
	kindBase      = "b"
	kindIncrement = "i"
	kindHistory   = "h" // No longer needed, but perhaps not yet deleted.
)

// entry is one line of a manifest.
type entry struct {
	name, kind string
	seq        int64
}

func parseManifest(text []byte) ([]entry, error) {
	var entries []entry
	lastSeq := map[string]int64{}
	for i, line := range bytes.Split(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\n")) {
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		e, err := parseEntry(line)
		switch {
		case err != nil:
		case e.kind == kindBase && lastSeq[kindBase] != 0:
			err = errors.New("a second base file")
		case e.kind == kindIncrement && e.seq <= lastSeq[kindIncrement]:
			err = errors.New("the increments are out of order")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		entries, lastSeq[e.kind] = append(entries, e), e.seq
	}
	if lastSeq[kindBase] == 0 && lastSeq[kindIncrement] == 0 {
		return nil, errors.New("it lists no data file")
	}
	return entries, nil
}

// parseEntry passes over fields that it does not know, as Redis does.
func parseEntry(line []byte) (e entry, err error) {
	words, ok := resp.SplitArgs(nil, line)
	for i := 0; i+1 < len(words); i += 2 {
		switch text := string(words[i+1]); strings.ToLower(string(words[i])) {
		case "file":
			e.name = text
		case "type":
			e.kind = strings.ToLower(text)
		case "seq":
			e.seq, _ = strconv.ParseInt(text, 10, 48)
		}
	}
	switch {
	case !ok || len(words)%2 != 0 || e.name == "" || e.seq <= 0:
		err = errors.New(`expected "file NAME seq NUMBER type b|i|h"`)
	case e.kind != kindBase && e.kind != kindIncrement && e.kind != kindHistory:
		err = fmt.Errorf("unknown type %q", e.kind)
	case filepath.Base(e.name) != e.name || !filepath.IsLocal(e.name):
		err = fmt.Errorf("%q is a path, not a file name", e.name)
	}
	return e, err
}

func formatManifest(entries []entry) (text []byte) {
	for _, e := range entries {
		text = fmt.Appendf(text, "file %s seq %d type %s\n", resp.QuoteArg(e.name), e.seq, e.kind)
	}
	return text
}
