package resp

import (
	"bytes"
	"errors"
	"regexp"
)

// ErrHTTP is the first line of an HTTP request. Its connection must close.
var ErrHTTP = errors.New("HTTP request in place of a command")

// requestLine is any method and a path, a URL or a star, or else CONNECT and a host.
// A web page chooses both method and path, so "SET /key HTTP/1.1" is no command.
var requestLine = regexp.MustCompile(`^(\S+ (/\S*|\*|\w+://\S*)|CONNECT \S+) HTTP/\d\.\d\r?$`)

func isHTTPRequestLine(line []byte) bool {
	return bytes.Contains(line[max(len(line)-len(" HTTP/1.1\r"), 0):], []byte(" HTTP/")) && requestLine.Match(line)
}
