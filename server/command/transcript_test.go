package command_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"moonbase/server/servertest"
)

// The transcripts in testdata/redis hold Redis's own replies. Those in
// testdata/moonbase show what Redis does not have.
func TestTranscripts(t *testing.T) {
	eachTranscript(t, "testdata/*/*.txt", func(t *testing.T, path string) {
		s := servertest.Start(t)
		servertest.Transcript{Addr: s.Addr, Advance: s.Clock.Advance}.Play(t, path)
	})
}

func eachTranscript(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			test(t, path)
		})
	}
}
