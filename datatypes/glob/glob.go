// Package glob matches the patterns of KEYS, SCAN, PSUBSCRIBE and ACL rules.
//
// Go's matchers differ from Redis's: they work on runes and paths, lack classes,
// or refuse a malformed pattern.
package glob

import "slices"

// Match reports whether text fits pattern, in which "*" is any bytes, "?" any one
// byte, "[a-c]" and "[^a-c]" a class, and "\" an escape. It never backtracks past
// the last star, so its time is at worst the product of the two lengths.
func Match(pattern, text []byte) bool {
	p, t := 0, 0
	star, starText := -1, 0
	for t < len(text) {
		if p < len(pattern) && pattern[p] == '*' {
			if p++; p == len(pattern) {
				return true
			}
			star, starText = p, t
		} else if p < len(pattern) && pattern[p] == text[t] && !special(text[t]) {
			p, t = p+1, t+1
		} else if p == star && !special(pattern[p]) { // The star takes all up to the next such byte.
			skip := slices.Index(text[t:], pattern[p]) // Keys are too short for bytes.IndexByte to pay.
			if skip < 0 {
				return false
			}
			t += skip
			starText = t
		} else if size, ok := matchOne(pattern[p:], text[t]); ok {
			p, t = p+size, t+1
		} else if star >= 0 {
			starText++
			p, t = star, starText
		} else {
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

func special(c byte) bool { return c == '*' || c == '?' || c == '[' || c == '\\' }

// matchOne tests c against the first element of pattern, and returns its size.
func matchOne(pattern []byte, c byte) (size int, ok bool) {
	switch {
	case len(pattern) == 0:
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

// matchClass lets a class that is not closed run to the end of the pattern.
func matchClass(pattern []byte, c byte) (size int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		low, high := pattern[i], pattern[i]
		if low == '\\' && i+1 < len(pattern) {
			i++
			low, high = pattern[i], pattern[i]
		} else if i+2 < len(pattern) && pattern[i+1] == '-' {
			i += 2
			low, high = min(low, pattern[i]), max(low, pattern[i])
		}
		ok = ok || low <= c && c <= high
	}
	return min(i+1, len(pattern)), ok != negated
}
