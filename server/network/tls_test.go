package network_test

import (
	"crypto/tls"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/config"
	"moonbase/server/servertest"
)

// pingTLS returns a connection only if the server has answered on it.
func pingTLS(t *testing.T, port string, args ...string) (*servertest.Conn, error) {
	cfg := config.New()
	require.NoError(t, cfg.SetArgs(args))
	settings, err := cfg.ClientTLS()
	require.NoError(t, err)
	socket, err := tls.Dial("tcp", "127.0.0.1:"+port, settings)
	if err != nil {
		return nil, err
	}
	conn := servertest.Wrap(t, socket)
	if _, err = socket.Write([]byte("PING\r\n")); err == nil {
		_, err = socket.Read(make([]byte, 64))
	}
	return conn, err
}

func TestTLSChecksBothEnds(t *testing.T) {
	ours, theirs, port := filepath.Join(t.TempDir(), "ours"), filepath.Join(t.TempDir(), "theirs"), servertest.FreePort(t)
	trusted, stranger := servertest.Certificate(t, ours, "same"), servertest.Certificate(t, theirs, "same")
	s := servertest.Start(t, append(trusted, "--bind", "127.0.0.1", "--tls-port", port)...)
	admin := s.Dial()
	accepts := func(args ...string) bool {
		_, err := pingTLS(t, port, args...)
		return err == nil
	}
	anonymous, forged := []string{"--tls-ca-cert-dir", filepath.Dir(ours)}, append(stranger, "--tls-ca-cert-file", ours)

	assert.True(t, accepts(trusted...))
	assert.False(t, accepts(anonymous...))
	assert.False(t, accepts(forged...))
	admin.Do("CONFIG", "SET", "tls-auth-clients", "optional")
	assert.True(t, accepts(anonymous...))
	assert.False(t, accepts(forged...))
	admin.Do("CONFIG", "SET", "tls-auth-clients", "no", "tls-protocols", "TLSv1.3")
	assert.True(t, accepts(forged...))
	assert.False(t, accepts(stranger...), "the client does not trust the server")
	assert.False(t, accepts(append(anonymous, "--tls-protocols", "TLSv1.2")...))

	assert.Contains(t, admin.Do("CONFIG", "SET", "tls-cert-file", theirs), "protected")
	servertest.Certificate(t, ours, "renewed")
	assert.False(t, accepts(trusted...))
	assert.Equal(t, "+OK\r\n", admin.Do("CONFIG", "SET", "tls-cert-file", ours))
	assert.True(t, accepts(trusted...))
}

func TestTLSCarriesBlockingAndLargeReplies(t *testing.T) {
	options, port := servertest.Certificate(t, filepath.Join(t.TempDir(), "pem"), "test"), servertest.FreePort(t)
	s := servertest.Start(t, append(options, "--bind", "127.0.0.1", "--tls-port", port)...)
	c, err := pingTLS(t, port, options...)
	require.NoError(t, err)
	plain, large := s.Dial(), strings.Repeat("x", 1<<20)

	c.Send("BLPOP", "k", "0")
	plain.AwaitBlocked(1)
	plain.Do("RPUSH", "k", large)
	assert.True(t, strings.HasSuffix(c.Receive(), large+"\r\n"))
	c.Send("BLPOP", "k", "0")
	plain.AwaitBlocked(1)
	c.Close()
	plain.AwaitBlocked(0)

	silent, err := net.Dial("tcp", "127.0.0.1:"+port)
	require.NoError(t, err)
	s.Stop()
	assert.Empty(t, servertest.Wrap(t, silent).ReceiveRest())
}

func TestTLSNamesWhatIsMissing(t *testing.T) {
	options := append([]string{"--tls-port", servertest.FreePort(t)}, servertest.Certificate(t, filepath.Join(t.TempDir(), "pem"), "test")...)
	assert.ErrorContains(t, open(t, nil, options[:2]...), "tls-cert-file")
	assert.ErrorContains(t, open(t, nil, options[:4]...), "tls-key-file")
	assert.ErrorContains(t, open(t, nil, options[:6]...), "tls-ca-cert-file")
}
