// Package pattern matches Lua 5.1 patterns against byte strings.
//
//	var m pattern.Match
//	found, err := pattern.Compile("(%w+)=(%d+)").Find(&m, subject, 0, poller)
//
// A pattern compiles to a flat list of steps, and matching never recurses.
package pattern

import (
	"errors"
	"hash/maphash"
	"strings"
	"sync/atomic"
)

const maxCaptures = 32

// The texts are Lua's own.
var (
	errOpenBracket     = errors.New("malformed pattern (missing ']')")
	errOpenEscape      = errors.New("malformed pattern (ends with '%')")
	errBalance         = errors.New("unbalanced pattern")
	errFrontier        = errors.New("missing '[' after '%f' in pattern")
	errStrayClose      = errors.New("invalid pattern capture")
	errTooManyCaptures = errors.New("too many captures")
	errCaptureIndex    = errors.New("invalid capture index")
	errUnfinished      = errors.New("unfinished capture")
)

type opcode uint8

const (
	opOne      opcode = iota // one byte of the set
	opOptional               // x?
	opLongest                // x*; x+ is x x*
	opShortest               // x-
	opOpen                   // ( or ()
	opClose                  // )
	opBackref                // %1
	opBalance                // %bxy
	opFrontier               // %f[set]
	opEnd                    // $
	opFail                   // the place where the pattern is malformed
)

type step struct {
	set         *set
	op          opcode
	capture     uint8
	left, right byte // of opBalance
}

type captureKind uint8

const (
	unfinished captureKind = iota
	substring
	position
)

// Pattern is a compiled pattern. It never changes, so goroutines may share it.
type Pattern struct {
	source   string
	steps    []step
	captures []captureKind
	anchored bool
	first    *set  // if not nil, every match starts with one of these bytes
	err      error // what opFail reports
}

const (
	// MaxCached is the length of the longest pattern that Compile remembers.
	MaxCached = 256
	// BytesPerByte bounds the memory that Compile takes for each byte of a pattern.
	BytesPerByte = 48
)

// The cache of compiled patterns saves 25% on cmd/moonbench's tokens.
var (
	cache     [1024]atomic.Pointer[Pattern]
	cacheSeed = maphash.MakeSeed()
)

// Compile prepares a pattern. It cannot fail: Lua reports a malformed pattern
// only when a match gets as far as the fault, and so does Find.
func Compile(source string) *Pattern {
	if len(source) > MaxCached {
		return compile(source)
	}
	slot := &cache[maphash.String(cacheSeed, source)%uint64(len(cache))]
	p := slot.Load()
	if p == nil || p.source != source {
		p = compile(strings.Clone(source)) // The source may be a slice of a large string.
		slot.Store(p)
	}
	return p
}

// IsLiteral reports whether string.find searches for source as plain text.
func IsLiteral(source string) bool {
	for i := 0; i < len(source) && source[i] != 0; i++ {
		switch source[i] {
		case '^', '$', '*', '+', '?', '.', '(', '[', '%', '-':
			return false
		}
	}
	return true
}

// Anchored reports whether the pattern starts with ^.
func (p *Pattern) Anchored() bool { return p.anchored }

// Captures returns the number of captures in the pattern.
func (p *Pattern) Captures() int { return len(p.captures) }

func compile(source string) *Pattern {
	p := &Pattern{source: source}
	text, _, _ := strings.Cut(source, "\x00") // A 5.1 pattern is a C string.
	text, p.anchored = strings.CutPrefix(text, "^")
	p.steps = make([]step, 0, len(text))
	for text != "" && p.err == nil {
		text, p.err = p.parseItem(text)
	}
	if p.err != nil {
		p.steps = append(p.steps, step{op: opFail})
	}
	for _, s := range p.steps {
		if s.op == opOne && !p.anchored {
			p.first = s.set
		}
		if s.op != opOpen {
			break
		}
	}
	return p
}

// parseItem adds the steps of the first item in text, and returns the rest.
func (p *Pattern) parseItem(text string) (string, error) {
	switch {
	case strings.HasPrefix(text, "()"):
		return text[2:], p.open(position)
	case text[0] == '(':
		return text[1:], p.open(unfinished)
	case text[0] == ')':
		return text[1:], p.close()
	case text == "$":
		p.steps = append(p.steps, step{op: opEnd})
		return "", nil
	case text[0] == '%':
		return p.parseEscape(text[1:])
	case text[0] == '[':
		members, rest, err := parseBracket(text)
		if err != nil {
			return "", err
		}
		return p.parseRepeat(members, rest), nil
	case text[0] == '.':
		return p.parseRepeat(&anyByte, text[1:]), nil
	}
	return p.parseRepeat(&literals[text[0]], text[1:]), nil
}

// parseEscape is parseItem for the text after a %.
func (p *Pattern) parseEscape(text string) (string, error) {
	if text == "" {
		return "", errOpenEscape
	}
	switch c := text[0]; {
	case c == 'b':
		if len(text) < 3 {
			return "", errBalance
		}
		p.steps = append(p.steps, step{op: opBalance, left: text[1], right: text[2]})
		return text[3:], nil
	case c == 'f':
		if !strings.HasPrefix(text, "f[") {
			return "", errFrontier
		}
		members, rest, err := parseBracket(text[1:])
		if err == nil {
			p.steps = append(p.steps, step{op: opFrontier, set: members})
		}
		return rest, err
	case '0' <= c && c <= '9':
		if c == '0' || int(c-'1') >= len(p.captures) || p.captures[c-'1'] == unfinished {
			return "", errCaptureIndex
		}
		p.steps = append(p.steps, step{op: opBackref, capture: c - '1'})
		return text[1:], nil
	}
	return p.parseRepeat(&escapes[text[0]], text[1:]), nil
}

// parseRepeat adds the steps for members under the suffix, if any, that text starts with.
func (p *Pattern) parseRepeat(members *set, text string) string {
	op := opOne
	if text != "" {
		switch text[0] {
		case '?':
			op = opOptional
		case '-':
			op = opShortest
		case '*':
			op = opLongest
		case '+':
			p.steps = append(p.steps, step{op: opOne, set: members})
			op = opLongest
		}
	}
	p.steps = append(p.steps, step{op: op, set: members})
	if op == opOne {
		return text
	}
	return text[1:]
}

func (p *Pattern) open(kind captureKind) error {
	if len(p.captures) == maxCaptures {
		return errTooManyCaptures
	}
	p.steps = append(p.steps, step{op: opOpen, capture: uint8(len(p.captures))})
	p.captures = append(p.captures, kind)
	return nil
}

func (p *Pattern) close() error {
	for i := len(p.captures) - 1; i >= 0; i-- {
		if p.captures[i] == unfinished {
			p.captures[i] = substring
			p.steps = append(p.steps, step{op: opClose, capture: uint8(i)})
			return nil
		}
	}
	return errStrayClose
}
