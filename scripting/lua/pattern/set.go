package pattern

import "math"

// set holds one bit for each byte value.
type set [4]uint64

func (s *set) has(c byte) bool { return s[c>>6]&(1<<(c&63)) != 0 }

func (s *set) addRange(first, last byte) {
	for i := range s {
		from, to := max(int(first)-64*i, 0), max(int(last)+1-64*i, 0)
		s[i] |= math.MaxUint64 << from &^ (math.MaxUint64 << to)
	}
}

func (s *set) addSet(other *set) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *set) invert() {
	for i := range s {
		s[i] = ^s[i]
	}
}

// classRanges lists each class of C's default locale as pairs of first and last byte.
var classRanges = map[byte]string{
	'a': "azAZ",
	'c': "\x00\x1f\x7f\x7f",
	'd': "09",
	'l': "az",
	'p': "!/:@[`{~",
	's': "\t\r  ",
	'u': "AZ",
	'w': "azAZ09",
	'x': "afAF09",
	'z': "\x00\x00",
}

var (
	anyByte = set{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}
	// literals[c] is what c matches, and escapes[c] is what %c matches.
	literals, escapes = byteSets()
)

func byteSets() (literal, escaped *[256]set) {
	literal, escaped = new([256]set), new([256]set)
	for c := range literal {
		literal[c].addRange(byte(c), byte(c))
	}
	*escaped = *literal
	for name, ranges := range classRanges {
		var class set
		for i := 0; i < len(ranges); i += 2 {
			class.addRange(ranges[i], ranges[i+1])
		}
		escaped[name] = class
		class.invert()
		escaped[name-'a'+'A'] = class
	}
	return literal, escaped
}

// parseBracket reads the [set] that text starts with, and returns what follows it.
func parseBracket(text string) (*set, string, error) {
	first := 1
	negated := len(text) > 1 && text[1] == '^'
	if negated {
		first++
	}
	// Lua finds the end before it looks for ranges, so the % of [+-%]] hides a bracket.
	end := first
	for end < len(text) && (end == first || text[end] != ']') {
		if text[end] == '%' {
			end++
		}
		end++
	}
	if end >= len(text) {
		return nil, "", errOpenBracket
	}
	members := new(set)
	for i := first; i < end; i++ {
		switch {
		case text[i] == '%':
			i++
			members.addSet(&escapes[text[i]])
		case text[i+1] == '-' && i+2 < end:
			members.addRange(text[i], text[i+2])
			i += 2
		default:
			members.addSet(&literals[text[i]])
		}
	}
	if negated {
		members.invert()
	}
	return members, text[end+1:], nil
}
