package main

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"moonbase/datatypes/resp"
	"moonbase/server/config"
)

const pingTimeout = 3 * time.Second

func init() { subcommands["ping"] = ping }

// ping is a health check. It takes the server's own arguments, and finds the
// address and the password in them.
func ping(args []string) error {
	cfg, err := readConfig(args)
	if err != nil {
		return err
	}
	conn, err := dialServer(cfg)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(pingTimeout)); err != nil {
		return err
	}
	ask := asker(conn)

	reply, err := ask([]byte("PING"))
	password := cmp.Or(os.Getenv("REDISCLI_AUTH"), config.RequirePass.In(cfg))
	if strings.HasPrefix(reply, "-NOAUTH ") && password != "" {
		if reply, err = ask([]byte("AUTH"), []byte(password)); reply == "+OK" {
			reply, err = ask([]byte("PING"))
		}
	}
	switch {
	case err != nil:
		return err
	case reply == "+PONG", strings.HasPrefix(reply, "-NOAUTH "): // Without a password, an answer is all that can be had.
		_, err = fmt.Println(reply[1:])
		return err
	}
	return fmt.Errorf("the server answered %q", reply)
}

// asker returns a function that sends a request on conn, and returns its reply of one line.
func asker(conn net.Conn) func(words ...[]byte) (string, error) {
	const longestReply = 1 << 20
	replies := bufio.NewReader(io.LimitReader(conn, longestReply))
	return func(words ...[]byte) (string, error) {
		if _, err := conn.Write(resp.AppendCommand(nil, words...)); err != nil {
			return "", err
		}
		line, err := replies.ReadString('\n')
		return strings.TrimSpace(line), err
	}
}

// dialServer tries each address that a server with these settings listens on.
func dialServer(cfg *config.Config) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: pingTimeout}
	dial, port := dialer.Dial, config.Port.In(cfg)
	if socket := cfg.Resolve(config.UnixSocket); port == 0 && socket != "" {
		return dial("unix", socket)
	}
	if port == 0 {
		settings, err := cfg.ClientTLS()
		if err != nil {
			return nil, err
		}
		dial, port = (&tls.Dialer{NetDialer: dialer, Config: settings}).Dial, config.TLSPort.In(cfg)
	}
	var failures error
	for _, address := range config.Bind.In(cfg) {
		host := strings.TrimSuffix(strings.TrimPrefix(address, "-"), "*") // Dialling a wildcard reaches this machine.
		conn, err := dial("tcp", net.JoinHostPort(host, strconv.FormatInt(port, 10)))
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, cmp.Or(failures, errors.New("bind has no address"))
}
