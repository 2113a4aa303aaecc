package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"moonbase/modules"
	"moonbase/server"
)

const (
	connectTimeout = 10 * time.Second
	deployTimeout  = 2 * time.Minute
)

func init() {
	subcommands["deploy"] = func(args []string) error { return deployModules(os.Stdout, args) }
}

// target is the server to deploy to.
type target struct {
	*url.URL
	caCert, cert, key string // Files, for TLS.
}

// deployModules checks a folder, and sends its modules with MODULE DEPLOY.
func deployModules(out io.Writer, args []string) error {
	var to target
	flags := flag.NewFlagSet("deploy", flag.ContinueOnError)
	allowEmpty := flags.Bool("allow-empty", false, "")
	flags.StringVar(&to.caCert, "cacert", "", "")
	flags.StringVar(&to.cert, "cert", "", "")
	flags.StringVar(&to.key, "key", "", "")
	operands, err := parseFlags(flags, args)
	if err != nil || len(operands) != 2 {
		return errors.New("usage: moonbase deploy [-allow-empty] [-cacert FILE] [-cert FILE -key FILE] DIR redis://[USER:PASSWORD@]HOST:PORT")
	}
	// The parser's error would quote a password.
	if to.URL, err = url.Parse(operands[1]); err != nil || to.Scheme != "redis" && to.Scheme != "rediss" || to.Hostname() == "" || to.RawQuery+to.Fragment != "" {
		return errors.New("the address must be like redis://HOST:PORT, or rediss://HOST:PORT for TLS")
	}

	bundle, faults := modules.Collect(server.ModuleOptions(), operands[0])
	if err := reportFaults(out, faults); err != nil {
		return fmt.Errorf("%w; nothing was deployed", err)
	}
	if _, err := bundle.Encode(); err != nil {
		return err
	}
	request, paths := [][]byte{[]byte("MODULE"), []byte("DEPLOY")}, slices.Sorted(maps.Keys(bundle))
	for _, path := range paths {
		request = append(request, []byte(path), bundle[path])
	}
	if len(bundle) == 0 {
		if request = append(request, []byte("EMPTY")); !*allowEmpty {
			return fmt.Errorf("%s has no modules; to remove all that are deployed, add -allow-empty", operands[0])
		}
	}
	err = to.send(request)
	if leader, ok := errors.AsType[moved](err); ok {
		to.Host = string(leader)
		err = to.send(request)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", to.Host, err)
	}
	for _, path := range paths {
		fmt.Fprintln(out, path)
	}
	fmt.Fprintln(out, "ok: deployed to", to.Host)
	return nil
}

// send logs in, and makes a request whose reply is to be OK.
func (t target) send(request [][]byte) error {
	conn, err := t.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(deployTimeout)); err != nil {
		return err
	}
	ask := asker(conn)
	password, _ := t.User.Password()
	if password = cmp.Or(password, os.Getenv("REDISCLI_AUTH")); password != "" || t.User != nil {
		if reply, err := ask([]byte("AUTH"), []byte(cmp.Or(t.User.Username(), "default")), []byte(password)); reply != "+OK" {
			return cmp.Or(err, refusal(reply))
		}
	}
	// A server that will not have this client hangs up on a long request, without saying why.
	if reply, err := ask([]byte("PING")); err != nil || strings.HasPrefix(reply, "-NOAUTH ") || strings.HasPrefix(reply, "-DENIED ") {
		return cmp.Or(err, refusal(reply))
	}
	switch reply, err := ask(request...); {
	case err != nil:
		return fmt.Errorf("%w; MODULE LIST tells whether the deployment took effect", err)
	case reply != "+OK":
		return refusal(reply)
	}
	return nil
}

// moved is the answer of a cluster's member that does not lead: the address of the one that does.
type moved string

func (m moved) Error() string { return "the leader is now at " + string(m) }

// refusal turns an error reply into an error.
func refusal(reply string) error {
	if words := strings.Fields(reply); len(words) == 3 && words[0] == "-MOVED" {
		return moved(words[2])
	}
	return errors.New(strings.TrimPrefix(reply, "-"))
}

func (t target) dial() (net.Conn, error) {
	dialer, address := &net.Dialer{Timeout: connectTimeout}, net.JoinHostPort(t.Hostname(), cmp.Or(t.Port(), "6379"))
	if t.Scheme == "redis" {
		if t.caCert+t.cert+t.key != "" {
			return nil, errors.New("certificates need an address that starts with rediss://")
		}
		return dialer.Dial("tcp", address)
	}
	settings := new(tls.Config)
	if t.caCert != "" {
		pem, err := os.ReadFile(t.caCert)
		if err != nil {
			return nil, err
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", t.caCert)
		}
	}
	if t.cert+t.key != "" {
		pair, err := tls.LoadX509KeyPair(t.cert, t.key)
		if err != nil {
			return nil, fmt.Errorf("-cert and -key: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return tls.DialWithDialer(dialer, "tcp", address, settings)
}
