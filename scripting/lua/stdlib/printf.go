package stdlib

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"moonbase/scripting/lua/luanum"
)

// directive is one conversion of C's printf, such as %-8.3f.
type directive struct {
	left, plus, space, alternate, zero bool

	width     int
	precision int // negative if absent
	verb      byte
}

// maxDirectiveText bounds what one directive prints for a number or a short
// string: 309 digits, a sign, a point and 99 decimals.
const maxDirectiveText = 512

var (
	errRepeatedFlags = errors.New("invalid format (repeated flags)")
	errLongWidth     = errors.New("invalid format (width or precision too long)")
)

// parse reads the directive that follows a %, and returns the rest of format.
// The verb is zero if format ends first.
func (d *directive) parse(format string) (string, error) {
	*d = directive{precision: -1}
	if format != "" && format[0] >= 'a' {
		d.verb = format[0]
		return format[1:], nil
	}
	flags := 0
	for flags < len(format) && d.setFlag(format[flags]) {
		flags++
	}
	if flags > 5 {
		return "", errRepeatedFlags
	}
	d.width, format = twoDigits(format[flags:])
	if rest, ok := strings.CutPrefix(format, "."); ok {
		d.precision, format = twoDigits(rest)
	}
	if format == "" {
		return "", nil
	}
	if d.verb = format[0]; isDigit(d.verb) {
		return "", errLongWidth
	}
	return format[1:], nil
}

func (d *directive) setFlag(c byte) bool {
	switch c {
	case '-':
		d.left = true
	case '+':
		d.plus = true
	case ' ':
		d.space = true
	case '#':
		d.alternate = true
	case '0':
		d.zero = true
	default:
		return false
	}
	return true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func twoDigits(text string) (n int, rest string) {
	for i := 0; i < 2 && text != "" && isDigit(text[0]); i++ {
		n, text = n*10+int(text[0]-'0'), text[1:]
	}
	return n, text
}

// insertRun inserts n copies of c at b[at], or nothing if n is not positive.
func insertRun(b []byte, at, n int, c byte) []byte {
	if n <= 0 {
		return b
	}
	b = append(b, make([]byte, n)...)
	copy(b[at+n:], b[at:])
	for i := range n {
		b[at+i] = c
	}
	return b
}

// pad widens b[start:] to the field's width with spaces.
func (d *directive) pad(b []byte, start int) []byte {
	missing := d.width - (len(b) - start)
	if d.left {
		start = len(b)
	}
	return insertRun(b, start, missing, ' ')
}

// padNumber is pad for a number whose sign or prefix ends at b[digits].
func (d *directive) padNumber(b []byte, start, digits int) []byte {
	if d.zero && !d.left {
		return insertRun(b, digits, d.width-(len(b)-start), '0')
	}
	return d.pad(b, start)
}

func (d *directive) appendSign(b []byte, negative bool) []byte {
	switch {
	case negative:
		return append(b, '-')
	case d.plus:
		return append(b, '+')
	case d.space:
		return append(b, ' ')
	}
	return b
}

// appendInteger prints %d, %i, %u, %o, %x and %X. The first two read n as signed.
func (d *directive) appendInteger(b []byte, n uint64) []byte {
	if *d == (directive{precision: -1, verb: 'd'}) { // This saves 8% on a loop that formats integers.
		return luanum.AppendInt(b, int64(n))
	}
	start, base := len(b), 10
	switch d.verb {
	case 'd', 'i':
		negative := int64(n) < 0
		if b = d.appendSign(b, negative); negative {
			n = -n
		}
	case 'o':
		base = 8
	case 'x', 'X':
		if base = 16; d.alternate && n != 0 {
			b = append(b, "0x"...)
		}
	}
	digits := len(b)
	if n != 0 || d.precision != 0 {
		b = strconv.AppendUint(b, n, base)
	}
	b = insertRun(b, digits, d.precision-(len(b)-digits), '0')
	if d.verb == 'o' && d.alternate && (len(b) == digits || b[digits] != '0') {
		b = insertRun(b, digits, 1, '0')
	}
	if d.verb == 'X' {
		switchCase(b[start:], 'a')
	}
	if d.precision >= 0 {
		return d.pad(b, start)
	}
	return d.padNumber(b, start, digits)
}

// appendFloat prints %e, %E, %f, %g and %G.
func (d *directive) appendFloat(b []byte, f float64) []byte {
	start := len(b)
	b = d.appendSign(b, math.Signbit(f))
	digits := len(b)
	switch {
	case math.IsNaN(f):
		b = d.pad(append(b, "nan"...), start)
	case math.IsInf(f, 0):
		b = d.pad(append(b, "inf"...), start)
	default:
		b = d.padNumber(d.appendDigits(b, math.Abs(f)), start, digits)
	}
	if d.verb == 'E' || d.verb == 'G' {
		switchCase(b[start:], 'a')
	}
	return b
}

func (d *directive) appendDigits(b []byte, f float64) []byte {
	start, style, precision := len(b), d.verb|0x20, d.precision
	if precision < 0 {
		precision = 6
	}
	if style == 'g' {
		precision = max(precision, 1)
	}
	if !d.alternate {
		return strconv.AppendFloat(b, f, style, precision, 64)
	}
	// The # flag keeps the point, and the trailing zeros that %g drops.
	if style == 'g' {
		style, precision = 'e', precision-1
		text := strconv.FormatFloat(f, style, precision, 64)
		exponent, _ := strconv.Atoi(text[strings.IndexByte(text, 'e')+1:])
		if -4 <= exponent && exponent <= precision {
			style, precision = 'f', precision-exponent
		}
	}
	b = strconv.AppendFloat(b, f, style, precision, 64)
	switch {
	case bytes.IndexByte(b[start:], '.') >= 0:
		return b
	case style == 'e':
		return insertRun(b, start+1, 1, '.')
	}
	return append(b, '.')
}

// appendString prints %s, which stops at a zero byte.
func (d *directive) appendString(b []byte, s string) []byte {
	if d.precision >= 0 {
		s = s[:min(len(s), d.precision)]
	}
	s, _, _ = strings.Cut(s, "\x00")
	return d.pad(append(b, s...), len(b))
}

// appendChar prints %c. Lua loses a zero byte, and any padding after it.
func (d *directive) appendChar(b []byte, c byte) []byte {
	start := len(b)
	b = d.pad(append(b, c), start)
	if c == 0 {
		return b[:start+bytes.IndexByte(b[start:], 0)]
	}
	return b
}

// switchCase gives the other case to the 26 ASCII letters that start at first.
func switchCase(b []byte, first byte) {
	for i, c := range b {
		if c-first < 26 {
			b[i] = c ^ 0x20
		}
	}
}
