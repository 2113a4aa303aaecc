package resp

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// SplitArgs appends the words of line to args, by the quoting rules of inline
// commands and redis.conf. It unescapes in place, so the words point into line.
// It reports false for a quote that is not closed, or not followed by a space.
func SplitArgs(args [][]byte, line []byte) ([][]byte, bool) {
	for i := 0; i < len(line); {
		if isSpace(line[i]) {
			i++
			continue
		}
		word := line[i:i]
		for i < len(line) && !isSpace(line[i]) && line[i] != '"' && line[i] != '\'' {
			word = append(word, line[i])
			i++
		}
		if i < len(line) && !isSpace(line[i]) {
			var size int
			word, size = unquote(word, line[i:])
			if i += size; size == 0 || i < len(line) && !isSpace(line[i]) {
				return args, false
			}
		}
		args = append(args, word[:len(word):len(word)])
	}
	return args, true
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// unquote appends the content of the quoted text that starts text to word.
// size counts both quotes, and is 0 if the second is missing.
func unquote(word, text []byte) (_ []byte, size int) {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		c := text[i]
		switch {
		case c == quote:
			return word, i + 1
		case c != '\\' || i+1 == len(text):
		case quote == '"':
			var extra int
			c, extra = unescape(text[i+1:])
			i += extra
		case text[i+1] == '\'':
			c = '\''
			i++
		}
		word = append(word, c)
	}
	return word, 0
}

// unescape decodes what follows a backslash between double quotes.
func unescape(text []byte) (c byte, size int) {
	if text[0] == 'x' && len(text) >= 3 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[1:3]); err == nil {
			return decoded[0], 3
		}
	}
	if i := strings.IndexByte("nrtba", text[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return text[0], 1
}

// QuoteArg writes any bytes so that SplitArgs reads them back as one word.
func QuoteArg(word string) string {
	if word != "" && !strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"'\`, c) }) {
		return word
	}
	quoted := []byte{'"'}
	for _, c := range []byte(word) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\x%02x`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + `"`
}
