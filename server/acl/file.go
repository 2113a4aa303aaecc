package acl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 64 << 20
	// maxFaults is how many of a file's faults one error lists.
	maxFaults = 10
)

// Definition is a line that describes a user in full.
type Definition struct {
	// Place starts an error message about the line, as in "users.acl:3".
	Place string
	// Words are the name, which must be there, and then the rules.
	Words []string
}

// ReadFile returns the definitions in an ACL file. Its words are never quoted.
func ReadFile(name string, file io.Reader) ([]Definition, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d bytes", name, maxFileSize)
	}
	var definitions []Definition
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))) {
		number++
		words := strings.FieldsFunc(strings.TrimPrefix(line, "\ufeff"), isSpace) // Files that were joined have several marks.
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		place := fmt.Sprintf("%s:%d", name, number)
		if lower(words[0]) != "user" || len(words) < 2 {
			return nil, fmt.Errorf("%s should start with user keyword followed by the username%s.", place, hintAtInvisible(words[0]))
		}
		definitions = append(definitions, Definition{place, words[1:]})
	}
	return definitions, nil
}

// hintAtInvisible explains a word that looks right in an editor and is not.
func hintAtInvisible(word string) string {
	for _, c := range word {
		if !strconv.IsPrint(c) {
			return fmt.Sprintf(", but has the invisible character %U", c)
		}
	}
	return ""
}

// File returns the content of an ACL file that holds every user.
func (us *Users) File() []byte {
	var content []byte
	for _, u := range us.List() {
		content = fmt.Appendln(content, u)
	}
	return content
}

// Replace puts the users defined in place of all others or, with an error, changes
// nothing. Users that stay keep their accounts. If the default user is not among
// them, it becomes StockDefault(requirepass).
func (us *Users) Replace(definitions []Definition, requirepass string) error {
	us.mu.Lock()
	defer us.mu.Unlock()
	return us.replace(us.optionsForReload(), definitions, requirepass)
}

func (us *Users) replace(options Options, definitions []Definition, requirepass string) error {
	defined := map[string]*User{}
	var faults []string
	for _, d := range definitions {
		if err := options.define(defined, d.Words[0], d.Words[1:]); err != nil && len(faults) < maxFaults {
			faults = append(faults, fmt.Sprintf("%s: %s.", d.Place, strings.TrimSuffix(err.Error(), ".")))
		}
	}
	if faults != nil {
		return errors.New(strings.Join(faults, " "))
	}

	if defined[DefaultName] == nil {
		defined[DefaultName] = StockDefault(requirepass)
	}
	for name := range us.accounts {
		if defined[name] == nil {
			us.remove(name)
		}
	}
	for _, u := range defined {
		us.put(u)
	}
	return nil
}

// optionsForReload also accepts the commands that the present rules name, so that
// what File gives still loads after a module has gone.
func (us *Users) optionsForReload() Options {
	named := map[string]bool{}
	for _, account := range us.accounts {
		for _, s := range account.User().selectors {
			for _, rule := range s.commands {
				named[rule.command] = true
			}
		}
	}
	options := us.options
	options.Lookup = func(name string) (known, container bool) {
		known, container = us.options.Lookup(name)
		return known || named[name], container
	}
	return options
}

func (o Options) define(defined map[string]*User, name string, rules []string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if defined[name] != nil {
		return fmt.Errorf("Duplicate user '%s' found", name)
	}
	u, err := o.edit(o.blank(name), rules)
	defined[name] = u
	switch fault, isRule := errors.AsType[*ruleError](err); {
	case !isRule:
		return err
	case errors.Is(fault.cause, errUnknown):
		return fmt.Errorf("Error in applying operation '%s': %w", fault.rule, fault.cause)
	default: // The rule may be part of a password, and this error goes to the log.
		return fmt.Errorf("%w (rule %d after the name%s)", fault.cause, fault.number, hintAtInvisible(fault.rule))
	}
}

// Restore is Replace with what File has returned on another server, which may have other modules.
func (us *Users) Restore(file []byte) error {
	definitions, err := ReadFile("users", bytes.NewReader(file))
	if err != nil {
		return err
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	options := us.options
	options.Lookup = func(name string) (known, container bool) {
		_, container = us.options.Lookup(name)
		return true, container
	}
	return us.replace(options, definitions, "")
}
