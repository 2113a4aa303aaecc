package acl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Redacted stands in for a password wherever a request is shown.
const Redacted = "(redacted)"

// These are in Redis's words.
var (
	errSyntax      = errors.New("Syntax error")
	errUnknown     = errors.New("Unknown command or category name in ACL")
	errNoPassword  = errors.New("The password you are trying to remove from the user does not exist")
	errHash        = errors.New("The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters")
	errNestedFirst = errors.New("Allowing first-arg of a subcommand is not supported")
	errName        = errors.New("Usernames can't contain spaces or null characters")
	errEmptyName   = errors.New("Usernames can't be empty")
)

func errAfterAll(kind string) error {
	return fmt.Errorf("Adding a pattern after the * pattern (or the 'all%[1]s' flag) is not valid and does not have any effect. "+
		"Try 'reset%[1]s' to start with an empty list of %s", kind, strings.Replace(kind, "keys", "patterns", 1))
}

// ruleError is a rule that cannot be applied.
type ruleError struct {
	// rule has no password in it.
	rule string
	// number counts from 1. A selector is one rule.
	number int
	cause  error
}

func (e *ruleError) Error() string {
	return fmt.Sprintf("Error in ACL SETUSER modifier '%s': %v", e.rule, e.cause)
}

// Options are what rules depend on.
type Options struct {
	// Lookup reports whether rules may name a command or "command|subcommand",
	// which is in lower case, and whether that has subcommands.
	Lookup func(name string) (known, container bool)
	// AllChannels reports whether new users and selectors may use every channel.
	AllChannels func() bool
}

// editor makes a User from another and from rules.
type editor struct {
	Options
	user User
}

// edit returns what rules make of base.
func (o Options) edit(base *User, rules []string) (*User, error) {
	e := &editor{o, *base}
	own := *base.selectors[0] // The others never change.
	own.commands, own.keys, own.channels = slices.Clone(own.commands), slices.Clone(own.keys), slices.Clone(own.channels)
	e.user.hashes, e.user.selectors = slices.Clone(base.hashes), append([]*Selector{&own}, base.selectors[1:]...)

	rules, err := joinSelectors(rules)
	if err != nil {
		return nil, err
	}
	for i, rule := range rules {
		if err := e.apply(rule); err != nil {
			if i > 0 && len(rules[i-1]) == 1 && isSecret(rules[i-1]) { // As in "> password".
				rule = Redacted
			}
			return nil, &ruleError{withoutSecrets(rule), i + 1, err}
		}
	}
	u := &e.user
	u.selectors[0].mergePatterns()
	u.unrestricted = slices.ContainsFunc(u.selectors, func(s *Selector) bool {
		return s.allCommands && s.commands == nil && s.allKeys && s.allChannels && s.databases == nil
	})
	return u, nil
}

// blank returns a user that is off and may do nothing.
func (o Options) blank(name string) *User {
	return &User{name: name, selectors: []*Selector{{allChannels: o.AllChannels()}}}
}

func checkName(name string) error {
	switch {
	case name == "":
		return errEmptyName
	case !isWord(name):
		return errName
	}
	return nil
}

func isSpace(c rune) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// isWord reports whether text would stay in one piece in an ACL file.
func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c == 0 || isSpace(c) })
}

// lower changes ASCII letters only, so that other bytes stay as they are.
func lower(text string) string {
	b := []byte(text)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] |= 0x20
		}
	}
	return string(b)
}

func isSecret(rule string) bool { return rule != "" && strings.Contains("><#!", rule[:1]) }

// withoutSecrets cuts a rule short at its first password. Several rules may have
// been given as one, and a password may have spaces.
func withoutSecrets(rule string) string {
	for i := range len(rule) {
		if isSecret(rule[i:]) && (i == 0 || rule[i-1] == '(' || isSpace(rune(rule[i-1]))) {
			return rule[:i+1] + Redacted
		}
	}
	return rule
}

// joinSelectors makes one rule of all that stands between two parentheses.
func joinSelectors(words []string) (rules []string, err error) {
	for len(words) > 0 {
		last := 0
		if strings.HasPrefix(words[0], "(") {
			if last = slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ")") }); last < 0 {
				return nil, fmt.Errorf("Unmatched parenthesis in acl selector starting at '%s'.", withoutSecrets(words[0]))
			}
		}
		rules, words = append(rules, strings.Join(words[:last+1], " ")), words[last+1:]
	}
	return rules, nil
}

func (e *editor) apply(rule string) error {
	switch u, word := &e.user, lower(rule); {
	case rule == "":
	case word == "on", word == "off":
		u.enabled = word == "on"
	case word == "nopass", word == "resetpass":
		u.noPass, u.hashes = word == "nopass", nil
	case word == "sanitize-payload", word == "skip-sanitize-payload":
		u.skipSanitize = word != "sanitize-payload"
	case word == "clearselectors":
		u.selectors = u.selectors[:1]
	case word == "reset":
		*u = *e.blank(u.name)
	case isSecret(rule):
		return u.changePassword(rule[0], rule[1:])
	case rule[0] == '(':
		return e.addSelector(rule[1 : len(rule)-1])
	default:
		return e.applyTo(u.selectors[0], rule)
	}
	return nil
}

func (u *User) changePassword(sign byte, hash string) error {
	if sign == '>' || sign == '<' {
		hash = hashOf(hash)
	} else if len(hash) != 64 || strings.Trim(hash, "0123456789abcdef") != "" {
		return errHash
	}
	switch at, adds := slices.Index(u.hashes, hash), sign == '>' || sign == '#'; {
	case adds && at < 0:
		u.hashes, u.noPass = append(u.hashes, hash), false
	case adds:
	case at < 0:
		return errNoPassword
	default:
		u.hashes = slices.Delete(u.hashes, at, at+1)
	}
	return nil
}

func (e *editor) addSelector(rules string) error {
	s := &Selector{allChannels: e.AllChannels()}
	for rule := range strings.FieldsFuncSeq(rules, isSpace) {
		if strings.HasSuffix(rule, ")") { // In a file, that would end the selector.
			return errSyntax
		}
		if err := e.applyTo(s, rule); err != nil {
			return err
		}
	}
	s.mergePatterns()
	e.user.selectors = append(e.user.selectors, s)
	return nil
}

func (e *editor) applyTo(s *Selector, rule string) error {
	switch word := lower(rule); {
	case !isWord(rule):
		return errSyntax
	case word == "allkeys", word == "~*", word == "resetkeys":
		s.allKeys, s.keys = word != "resetkeys", nil
	case word == "allchannels", word == "&*", word == "resetchannels":
		s.allChannels, s.channels = word != "resetchannels", nil
	case word == "allcommands", word == "+@all":
		s.allCommands, s.commands = true, nil
	case word == "nocommands", word == "-@all":
		s.allCommands, s.commands = false, nil
	case word == "alldbs":
		s.databases = nil
	case word == "resetdbs":
		s.databases = []int{}
	case strings.HasPrefix(word, "db="):
		return s.setDatabases(word[len("db="):])
	case rule[0] == '~', rule[0] == '%':
		return s.addKeys(rule)
	case rule[0] == '&' && s.allChannels:
		return errAfterAll("channels")
	case rule[0] == '&':
		s.channels = append(s.channels, pattern{glob: []byte(rule[1:])})
	case rule[0] == '+', rule[0] == '-':
		parsed, err := e.parseCommandRule(rule[0] == '+', word[1:])
		if err != nil {
			return err
		}
		s.forget(parsed.text)
		s.commands = append(s.commands, parsed)
	default:
		return errSyntax
	}
	return nil
}

func (s *Selector) setDatabases(list string) error {
	var databases []int
	for text := range strings.SplitSeq(list, ",") {
		db, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errSyntax
		}
		databases = append(databases, int(db))
	}
	slices.Sort(databases)
	s.databases = slices.Compact(databases)
	return nil
}

// keyPrefixes has what may stand before the tilde of a key pattern.
var keyPrefixes = map[string]Access{"": Read | Write, "%r": Read, "%w": Write, "%rw": Read | Write, "%wr": Read | Write}

func (s *Selector) addKeys(rule string) error {
	prefix, text, _ := strings.Cut(rule, "~")
	switch grants := keyPrefixes[lower(prefix)]; {
	case s.allKeys:
		return errAfterAll("keys")
	case grants == 0:
		return errSyntax
	default:
		s.keys = append(s.keys, pattern{[]byte(text), grants})
		return nil
	}
}

// mergePatterns leaves the first of equal patterns, with all that they grant.
func (s *Selector) mergePatterns() {
	for _, list := range []*[]pattern{&s.keys, &s.channels} {
		var merged []pattern
		places := map[string]int{}
		for _, p := range *list {
			if at, seen := places[string(p.glob)]; seen {
				merged[at].grants |= p.grants
			} else {
				places[string(p.glob)], merged = len(merged), append(merged, p)
			}
		}
		*list = merged
	}
}

func (e *editor) parseCommandRule(allow bool, text string) (commandRule, error) {
	if category, isCategory := strings.CutPrefix(text, "@"); isCategory {
		rule, known := categoryRule(category)
		if rule.allow = allow; !known {
			return rule, errUnknown
		}
		return rule, nil
	}
	rule := commandRule{allow: allow, text: text, command: text}
	if known, _ := e.Lookup(text); known {
		return rule, nil
	}
	bar := strings.LastIndexByte(text, '|')
	// A first argument cannot be denied, except as the subcommand of a module's command.
	if bar < 0 || !allow && !strings.Contains(text[:bar], ".") {
		return rule, errUnknown
	}
	rule.command, rule.firstArg = text[:bar], []byte(text[bar+1:])
	switch known, container := e.Lookup(rule.command); {
	case known && strings.Contains(rule.command, "|"):
		return rule, errNestedFirst
	case known && len(rule.firstArg) == 0:
		return rule, errSyntax
	case !known || container:
		return rule, errUnknown
	}
	return rule, nil
}
