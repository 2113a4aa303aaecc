package compile

import (
	"fmt"
	"strings"

	"moonbase/scripting/lua/luanum"
)

// The kinds of token that are not spelled as their kind. A keyword or symbol is.
const (
	tokenEOF    = "<eof>"
	tokenName   = "<name>"
	tokenNumber = "<number>"
	tokenString = "<string>"
)

type token struct {
	kind   string
	text   string // As error messages quote it.
	value  string // Of a string.
	number float64
}

type lexer struct {
	source string
	at     int
	line   int
}

func isDigit(c byte) bool    { return c-'0' < 10 }
func isNameByte(c byte) bool { return c|0x20-'a' < 26 || c == '_' || isDigit(c) }
func isNewline(c byte) bool  { return c == '\n' || c == '\r' }

func isKeyword(word string) bool {
	switch word {
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in",
		"local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while":
		return true
	}
	return false
}

func (l *lexer) failNear(message, text string) {
	text, _, _ = strings.Cut(text, "\x00")
	fail(l.line, message+" near '"+text+"'")
}

func (l *lexer) atEnd() bool { return l.at >= len(l.source) }

// peek returns the byte that is offset ahead, or 0 past the end.
func (l *lexer) peek(offset int) byte {
	if l.at+offset >= len(l.source) {
		return 0
	}
	return l.source[l.at+offset]
}

// skipNewline passes \n, \r, \r\n or \n\r.
func (l *lexer) skipNewline() {
	if isNewline(l.peek(1)) && l.peek(1) != l.peek(0) {
		l.at++
	}
	l.at++
	l.line++
}

func (l *lexer) scan() token {
	for !l.atEnd() {
		switch c := l.peek(0); {
		case isNewline(c):
			l.skipNewline()
		case strings.IndexByte(luanum.Space, c) >= 0:
			l.at++
		case c == '-' && l.peek(1) == '-':
			l.skipComment()
		case isDigit(c) || c == '.' && isDigit(l.peek(1)):
			return l.scanNumber()
		case isNameByte(c):
			return l.scanWord()
		case c == '"' || c == '\'':
			return l.scanQuoted(c)
		case c == '[' && (l.peek(1) == '[' || l.peek(1) == '='):
			level, ok := l.longBracket()
			if !ok {
				l.failNear("invalid long string delimiter", "["+level)
			}
			value := l.scanLong(level, "string")
			return token{kind: tokenString, text: "[" + level + "[" + value + "]" + level + "]", value: value}
		default:
			return l.scanSymbol(c)
		}
	}
	return token{kind: tokenEOF, text: tokenEOF}
}

func (l *lexer) scanSymbol(c byte) token {
	length := 1
	switch {
	case c == '.' && l.peek(1) == '.' && l.peek(2) == '.':
		length = 3
	case c == '.' && l.peek(1) == '.', l.peek(1) == '=' && strings.IndexByte("=<>~", c) >= 0:
		length = 2
	}
	symbol := l.source[l.at : l.at+length]
	l.at += length
	if c < ' ' || c == 0x7f {
		symbol = fmt.Sprintf("char(%d)", c)
	}
	return token{kind: symbol, text: symbol}
}

func (l *lexer) skipWhile(accept func(byte) bool) {
	for !l.atEnd() && accept(l.peek(0)) {
		l.at++
	}
}

func (l *lexer) scanWord() token {
	start := l.at
	l.skipWhile(isNameByte)
	word := l.source[start:l.at]
	if isKeyword(word) {
		return token{kind: word, text: word}
	}
	return token{kind: tokenName, text: word}
}

func (l *lexer) scanNumber() token {
	start := l.at
	l.skipWhile(func(c byte) bool { return isDigit(c) || c == '.' })
	if l.peek(0)|0x20 == 'e' && (l.peek(1) == '+' || l.peek(1) == '-') {
		l.at += 2
	}
	l.skipWhile(isNameByte)
	text := l.source[start:l.at]
	number, ok := luanum.Parse(text)
	if !ok {
		l.failNear("malformed number", text)
	}
	return token{kind: tokenNumber, text: text, number: number}
}

func (l *lexer) skipComment() {
	l.at += 2
	if l.peek(0) == '[' {
		if level, ok := l.longBracket(); ok {
			l.scanLong(level, "comment")
			return
		}
	}
	l.skipWhile(func(c byte) bool { return !isNewline(c) })
}

// longBracket passes "[" and the equals signs after it, which it returns. It
// reports whether a second "[" follows.
func (l *lexer) longBracket() (level string, ok bool) {
	l.at++
	start := l.at
	l.skipWhile(func(c byte) bool { return c == '=' })
	return l.source[start:l.at], l.peek(0) == '['
}

func (l *lexer) scanLong(level, what string) string {
	if l.at++; isNewline(l.peek(0)) {
		l.skipNewline()
	}
	closing := "]" + level + "]"
	length := strings.Index(l.source[l.at:], closing)
	end := l.at + length
	if length < 0 {
		end = len(l.source)
	}
	value := make([]byte, 0, end-l.at)
	for l.at < end {
		if c := l.peek(0); isNewline(c) {
			l.skipNewline()
			value = append(value, '\n')
		} else {
			l.at++
			value = append(value, c)
		}
	}
	if length < 0 {
		l.failNear("unfinished long "+what, tokenEOF)
	}
	l.at += len(closing)
	return string(value)
}

func (l *lexer) scanQuoted(quote byte) token {
	text := []byte{quote}
	for l.at++; ; {
		c := l.peek(0)
		switch {
		case l.atEnd():
			l.failNear("unfinished string", tokenEOF)
		case isNewline(c):
			l.failNear("unfinished string", string(text))
		}
		l.at++
		if c == '\\' {
			text = append(text, l.scanEscape(text))
		} else if text = append(text, c); c == quote {
			quoted := string(text)
			return token{kind: tokenString, text: quoted, value: quoted[1 : len(quoted)-1]}
		}
	}
}

func (l *lexer) scanEscape(before []byte) byte {
	c := l.peek(0)
	switch {
	case isNewline(c):
		l.skipNewline()
		return '\n'
	case isDigit(c):
		code := 0
		for end := l.at + 3; l.at < end && isDigit(l.peek(0)); l.at++ {
			code = code*10 + int(l.peek(0)-'0')
		}
		if code > 255 {
			l.failNear("escape sequence too large", string(before))
		}
		return byte(code)
	}
	l.at++
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		return "\a\b\f\n\r\t\v"[i]
	}
	return c
}
