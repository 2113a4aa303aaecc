package servertest

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// Get fetches a page from a metrics port on loopback.
func Get(t testing.TB, port, path string) (status int, page string) {
	t.Helper()
	response, err := (&http.Client{Timeout: Patience}).Get("http://127.0.0.1:" + port + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}
