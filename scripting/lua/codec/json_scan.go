package codec

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"moonbase/scripting/lua/luanum"
	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

type token uint8

const (
	invalidToken token = iota
	invalidNumber
	invalidEscape
	invalidUnicode
	unendedString
	tokenObjectBegin
	tokenObjectEnd
	tokenArrayBegin
	tokenArrayEnd
	tokenColon
	tokenComma
	tokenString
	tokenNumber
	tokenBoolean
	tokenNull
	tokenEnd
)

// tokenNames are the words of cjson's error messages.
var tokenNames = [...]string{
	invalidToken:     "invalid token",
	invalidNumber:    "invalid number",
	invalidEscape:    "invalid escape code",
	invalidUnicode:   "invalid unicode escape code",
	unendedString:    "unexpected end of string",
	tokenObjectBegin: "T_OBJ_BEGIN",
	tokenObjectEnd:   "T_OBJ_END",
	tokenArrayBegin:  "T_ARR_BEGIN",
	tokenArrayEnd:    "T_ARR_END",
	tokenColon:       "T_COLON",
	tokenComma:       "T_COMMA",
	tokenString:      "T_STRING",
	tokenNumber:      "T_NUMBER",
	tokenBoolean:     "T_BOOLEAN",
	tokenNull:        "T_NULL",
	tokenEnd:         "T_END",
}

var punctuation = [256]token{
	'{': tokenObjectBegin, '}': tokenObjectEnd, '[': tokenArrayBegin, ']': tokenArrayEnd,
	':': tokenColon, ',': tokenComma,
}

type jsonScanner struct {
	s       *vm.State
	text    string
	null    vm.Value
	lenient bool // Numbers are whatever C reads, such as +1, 0x10 and nan.

	at     int
	start  int      // of the last token, or of the fault in it
	scalar vm.Value // the value of the last token, if it has one
}

// byteAt returns zero past the end of text.
func byteAt(text string, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

func (sc *jsonScanner) next() token {
	c := byteAt(sc.text, sc.at)
	for c == ' ' || c == '\n' || c == '\t' || c == '\r' {
		sc.at++
		c = byteAt(sc.text, sc.at)
	}
	sc.start = sc.at
	switch rest := sc.text[sc.at:]; {
	case punctuation[c] != invalidToken:
		sc.at++
		return punctuation[c]
	case c == '"':
		return sc.quoted()
	case c == '-' || isDigit(c):
		if !sc.lenient && isForeignNumber(rest) {
			return invalidNumber
		}
		return sc.number()
	case c == 0:
		return tokenEnd
	case sc.word("true", vm.True) || sc.word("false", vm.False):
		return tokenBoolean
	case sc.word("null", sc.null):
		return tokenNull
	case sc.lenient && isForeignNumber(rest):
		return sc.number()
	}
	return invalidToken
}

func (sc *jsonScanner) word(word string, v vm.Value) bool {
	if !strings.HasPrefix(sc.text[sc.at:], word) {
		return false
	}
	sc.at, sc.scalar = sc.at+len(word), v
	return true
}

// plainRun returns the index of the first quote or backslash from at, or the end of the text.
func (sc *jsonScanner) plainRun(at int) int {
	for text := sc.text; at < len(text) && text[at] != '"' && text[at] != '\\'; {
		at++
	}
	return at
}

func (sc *jsonScanner) quoted() token {
	from := sc.at + 1
	at := sc.plainRun(from)
	if byteAt(sc.text, at) == '"' {
		sc.at, sc.scalar = at+1, sc.s.Substring(sc.text, from, at)
		return tokenString
	}
	for out := strbuf.New(sc.s); ; at = sc.plainRun(from) {
		sc.s.Tick(1)
		out.Add(sc.text[from:at])
		switch byteAt(sc.text, at) {
		case '"':
			sc.at, sc.scalar = at+1, out.Finish()
			return tokenString
		case 0:
			sc.start = at
			return unendedString
		}
		r, size, fault := unescape(sc.text[at:])
		if size == 0 {
			sc.start = at
			return fault
		}
		out.Grow(utf8.UTFMax)
		out.Bytes, from = utf8.AppendRune(out.Bytes, r), at+size
	}
}

// unescape reads the escape that text starts with. If size is zero, fault says why.
func unescape(text string) (r rune, size int, fault token) {
	if letter := byteAt(text, 1); letter != 'u' {
		if i := strings.IndexByte(escapeLetters, letter); i >= 0 {
			return rune(escapedBytes[i]), 2, fault
		}
		return 0, 0, invalidEscape
	}
	r, size = codeUnit(text), codeUnitBytes
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, codeUnit(text[size:])), 2*size; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return 0, 0, invalidUnicode
	}
	return r, size, fault
}

const codeUnitBytes = len(`\uXXXX`)

// codeUnit returns the value of the \uXXXX that text starts with, or -1.
func codeUnit(text string) rune {
	if len(text) < codeUnitBytes || !strings.HasPrefix(text, `\u`) {
		return -1
	}
	unit, err := strconv.ParseUint(text[2:codeUnitBytes], 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

// number reads as much as C's strtod would.
func (sc *jsonScanner) number() token {
	text := sc.text[sc.at:]
	length := numberLength(text)
	f, ok := luanum.Parse(text[:length])
	if !ok {
		return invalidNumber
	}
	sc.at, sc.scalar = sc.at+length, sc.s.Number(f)
	return tokenNumber
}

func numberLength(text string) int {
	at := skipSign(text, 0)
	if !isDigit(byteAt(text, at)) {
		for _, word := range [...]string{"infinity", "inf", "nan"} {
			if hasPrefixFold(text[at:], word) {
				return at + len(word)
			}
		}
	}
	if byteAt(text, at) == '0' && byteAt(text, at+1)|0x20 == 'x' {
		if end := skipMantissa(text, at+2, true); strings.Trim(text[at+2:end], ".") != "" {
			return skipExponent(text, end, 'p')
		}
	}
	return skipExponent(text, skipMantissa(text, at, false), 'e')
}

func skipSign(text string, at int) int {
	if c := byteAt(text, at); c == '-' || c == '+' {
		at++
	}
	return at
}

func skipDigits(text string, at int, hex bool) int {
	for at < len(text) && (isDigit(text[at]) || hex && text[at]|0x20-'a' < 6) {
		at++
	}
	return at
}

func skipMantissa(text string, at int, hex bool) int {
	if at = skipDigits(text, at, hex); byteAt(text, at) == '.' {
		return skipDigits(text, at+1, hex)
	}
	return at
}

func skipExponent(text string, at int, letter byte) int {
	if digits := skipSign(text, at+1); byteAt(text, at)|0x20 == letter && isDigit(byteAt(text, digits)) {
		return skipDigits(text, digits, false)
	}
	return at
}

// isForeignNumber reports whether text starts like a number that C has and JSON lacks.
func isForeignNumber(text string) bool {
	if text[0] == '+' {
		return true
	}
	text = strings.TrimPrefix(text, "-")
	if byteAt(text, 0) == '0' {
		return isDigit(byteAt(text, 1)) || byteAt(text, 1)|0x20 == 'x'
	}
	return hasPrefixFold(text, "inf") || hasPrefixFold(text, "nan")
}

func isDigit(c byte) bool { return c-'0' < 10 }

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}
