// Package acl is the users of a server, what each may do, and the log of refusals.
//
// A User never changes. An Account is the lasting identity that a connection holds,
// and a change of rules swaps the User inside it, so a check takes no lock:
//
//	account := users.Authenticate(name, password)
//	denial := account.User().Check(&request)
//
// Rules keep the names of commands and categories, not positions in a table, so they
// apply to a module's commands however often those come and go.
package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"strings"
)

// User is a set of passwords and permissions.
type User struct {
	name            string
	enabled, noPass bool
	// skipSanitize is only remembered: RESTORE checks every payload.
	skipSanitize bool
	// hashes are SHA-256 sums of the passwords, in hexadecimal.
	hashes []string
	// selectors start with the user's own rules. One that allows a request is enough.
	selectors    []*Selector
	unrestricted bool
}

// Name returns the user's name.
func (u *User) Name() string { return u.name }

// Unrestricted reports whether Check would allow every request.
func (u *User) Unrestricted() bool { return u.unrestricted }

// NoPass reports whether any password is accepted.
func (u *User) NoPass() bool { return u.noPass }

// Open reports whether anyone can log in as this user.
func (u *User) Open() bool { return u.enabled && u.noPass }

// Hashes lists the sums of the passwords. The result must not be changed.
func (u *User) Hashes() []string { return u.hashes }

// Selectors lists the user's own rules, and then those in parentheses. The result
// must not be changed.
func (u *User) Selectors() []*Selector { return u.selectors }

func hashOf(password string) string {
	sum := sha256.Sum256([]byte(password))
	return hex.EncodeToString(sum[:])
}

func (u *User) accepts(hash string) bool {
	return u.enabled && (u.noPass || slices.ContainsFunc(u.hashes, func(known string) bool {
		return subtle.ConstantTimeCompare([]byte(known), []byte(hash)) == 1
	}))
}

// Flags lists the words that ACL GETUSER gives as flags.
func (u *User) Flags() []string {
	flags := []string{"off"}
	if u.enabled {
		flags[0] = "on"
	}
	if u.noPass {
		flags = append(flags, "nopass")
	}
	if u.skipSanitize {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

// Words returns the name, and then rules that make this user again.
func (u *User) Words() []string {
	words := append([]string{u.name}, u.Flags()...)
	for _, hash := range u.hashes {
		words = append(words, "#"+hash)
	}
	for i, s := range u.selectors {
		rules := s.Keys()
		if !s.allChannels {
			rules = append(rules, "resetchannels")
		}
		rules = slices.Concat(rules, s.Channels(), s.Databases(), s.Commands())
		if i > 0 {
			rules[0] = "(" + rules[0]
			rules[len(rules)-1] += ")"
		}
		words = append(words, rules...)
	}
	return words
}

// String is the user's line of ACL LIST and of an ACL file.
func (u *User) String() string { return "user " + strings.Join(u.Words(), " ") }
