package network_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"moonbase/server/config"
	"moonbase/server/servertest"
)

// issue writes a self-signed certificate and its key to a file, and returns the
// options that both use and trust it.
func issue(t *testing.T, path, name string) []string {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return []string{"--tls-cert-file", path, "--tls-key-file", path, "--tls-ca-cert-file", path}
}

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
	trusted, stranger := issue(t, ours, "same"), issue(t, theirs, "same")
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
	issue(t, ours, "renewed")
	assert.False(t, accepts(trusted...))
	assert.Equal(t, "+OK\r\n", admin.Do("CONFIG", "SET", "tls-cert-file", ours))
	assert.True(t, accepts(trusted...))
}

func TestTLSCarriesBlockingAndLargeReplies(t *testing.T) {
	options, port := issue(t, filepath.Join(t.TempDir(), "pem"), "test"), servertest.FreePort(t)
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
	options := append([]string{"--tls-port", servertest.FreePort(t)}, issue(t, filepath.Join(t.TempDir(), "pem"), "test")...)
	assert.ErrorContains(t, open(t, nil, options[:2]...), "tls-cert-file")
	assert.ErrorContains(t, open(t, nil, options[:4]...), "tls-key-file")
	assert.ErrorContains(t, open(t, nil, options[:6]...), "tls-ca-cert-file")
}
