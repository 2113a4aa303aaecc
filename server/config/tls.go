package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Settings of TLS.
var (
	TLSPort = integer(Row{Name: "tls-port", Default: "0", Fixed: true,
		Doc: "The port for TLS, on the `bind` addresses. 0 is off."}, 0, math.MaxUint16)
	TLSCertFile = reloadable(Row{Name: "tls-cert-file",
		Doc: "The server's certificate and its chain, as PEM. `CONFIG SET` with the same path reads all TLS files again."})
	TLSKeyFile = reloadable(Row{Name: "tls-key-file",
		Doc: "The key of `tls-cert-file`, with no passphrase."})
	TLSClientCertFile = reloadable(Row{Name: "tls-client-cert-file",
		Doc: "The certificate that a replica shows its primary, if not `tls-cert-file`."})
	TLSClientKeyFile = reloadable(Row{Name: "tls-client-key-file",
		Doc: "The key of `tls-client-cert-file`."})
	TLSCACertFile = reloadable(Row{Name: "tls-ca-cert-file",
		Doc: "The authorities that sign the certificates of clients and primaries. The system's own are never trusted."})
	TLSCACertDir = reloadable(Row{Name: "tls-ca-cert-dir",
		Doc: "A folder of such authorities."})
	TLSAuthClients = choice(Row{Name: "tls-auth-clients", Default: "yes",
		Doc: "Whether clients must show a certificate. With `optional`, one that they show must be valid."}, "yes", "no", "optional")
	TLSProtocols = declare(Row{Name: "tls-protocols", Words: true,
		Doc: "`TLSv1.2`, `TLSv1.3` or, if empty, both. Older versions may be listed beside one, and are not offered."}, parseProtocols, joinWords)
	TLSSessionCaching = boolean(Row{Name: "tls-session-caching", Default: "yes",
		Doc: "Whether clients may resume TLS sessions."})
)

// reloadable is a path that clients can set only to itself, to have it read again.
func reloadable(row Row) Setting[string] {
	row.path = true
	return text(row)
}

var tlsVersions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

// offeredVersions returns those of the named versions that are still safe.
func offeredVersions(names []string) (versions []uint16) {
	for _, name := range names {
		if version := tlsVersions[strings.ToLower(name)]; version >= tls.VersionTLS12 {
			versions = append(versions, version)
		}
	}
	return versions
}

func parseProtocols(s string) ([]string, error) {
	names := strings.Fields(s)
	unknown := slices.ContainsFunc(names, func(name string) bool { return tlsVersions[strings.ToLower(name)] == 0 })
	if unknown || len(names) > 0 && offeredVersions(names) == nil {
		return nil, errChoice([]string{"TLSv1.2", "TLSv1.3"})
	}
	return names, nil
}

// WatchTLS is Watch for every setting that ServerTLS reads.
func (c *Config) WatchTLS(apply func() error) {
	c.watch(apply, TLSCertFile.Row, TLSKeyFile.Row, TLSCACertFile.Row, TLSCACertDir.Row, TLSAuthClients.Row, TLSProtocols.Row, TLSSessionCaching.Row)
}

// ServerTLS reads the files for accepting connections.
func (c *Config) ServerTLS() (*tls.Config, error) {
	settings, err := c.commonTLS(TLSCertFile, TLSKeyFile)
	if err != nil {
		return nil, err
	}
	if settings.Certificates == nil {
		return nil, errors.New("TLS needs tls-cert-file and tls-key-file")
	}
	switch TLSAuthClients.In(c) {
	case "no":
		return settings, nil
	case "optional":
		settings.ClientAuth = tls.VerifyClientCertIfGiven
	default:
		settings.ClientAuth = tls.RequireAndVerifyClientCert
	}
	settings.ClientCAs, err = c.authorities()
	return settings, err
}

// ClientTLS reads the files for connecting to another server. As in Redis, that
// server's certificate must come from the configured authorities and may bear any
// name, since Sentinel and REPLICAOF mostly give addresses.
func (c *Config) ClientTLS() (*tls.Config, error) {
	certificate, key := TLSClientCertFile, TLSClientKeyFile
	if certificate.In(c) == "" {
		certificate, key = TLSCertFile, TLSKeyFile
	}
	settings, err := c.commonTLS(certificate, key)
	if err != nil {
		return nil, err
	}
	roots, err := c.authorities()
	if err != nil {
		return nil, err
	}
	settings.InsecureSkipVerify = true // VerifyConnection checks all but the name.
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, link := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(link)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return settings, nil
}

func (c *Config) commonTLS(certificate, key Setting[string]) (*tls.Config, error) {
	settings := &tls.Config{SessionTicketsDisabled: !TLSSessionCaching.In(c)}
	if versions := offeredVersions(TLSProtocols.In(c)); versions != nil {
		settings.MinVersion, settings.MaxVersion = slices.Min(versions), slices.Max(versions)
	}
	if certificate.In(c) != "" {
		pair, err := tls.LoadX509KeyPair(c.Resolve(certificate), c.Resolve(key))
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certificate.Name, key.Name, err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

func (c *Config) authorities() (*x509.CertPool, error) {
	var paths []string
	if file := c.Resolve(TLSCACertFile); file != "" {
		paths = append(paths, file)
	}
	if dir := c.Resolve(TLSCACertDir); dir != "" {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("tls-ca-cert-dir: %w", err)
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				paths = append(paths, path)
			}
		}
	}
	pool, found := x509.NewCertPool(), false
	for _, path := range paths {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read a certificate authority: %w", err)
		}
		found = pool.AppendCertsFromPEM(pem) || found
	}
	if !found {
		return nil, errors.New("checking certificates needs an authority in tls-ca-cert-file or tls-ca-cert-dir (see also tls-auth-clients)")
	}
	return pool, nil
}
