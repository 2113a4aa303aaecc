package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"moonbase/persistence/vfs"
	"moonbase/server/acl"
	"moonbase/server/config"
)

// access is the users, and what they have been refused.
type access struct {
	users *acl.Users
	log   acl.Log
	// source orders the uses of the ACL file and of requirepass.
	source sync.Mutex
}

// openAccess reads the users. It follows the modules, whose commands rules may name.
func (e *Engine) openAccess() error {
	for _, cmd := range e.modules.builtins {
		cmd.classify()
	}
	users := acl.NewUsers(acl.Options{
		Lookup:      e.lookupForRule,
		AllChannels: func() bool { return config.ACLPubSubDefault.In(e.config) == "allchannels" },
	})
	e.access.users = users
	config.User.RewriteWith(e.config, e.userLines)

	var definitions []acl.Definition
	for _, line := range config.User.In(e.config) {
		definitions = append(definitions, acl.Definition(line))
	}
	switch {
	case config.ACLFile.In(e.config) == "":
		return e.replaceUsers(definitions)
	case definitions != nil:
		return fmt.Errorf("%s: users are defined both here and in aclfile; keep one of the two", definitions[0].Place)
	}
	return e.loadUsers()
}

// followRequirePass comes after CONFIG SET has succeeded. A watcher would also run
// when a change is undone, and so wipe the passwords that ACL rules have set.
func (e *Engine) followRequirePass(changes []config.Change) {
	if slices.ContainsFunc(changes, func(change config.Change) bool { return change.Row == config.RequirePass.Row }) {
		e.access.source.Lock()
		defer e.access.source.Unlock()
		e.access.users.RequirePass(config.RequirePass.In(e.config))
	}
}

// lookupForRule also accepts any name with a dot. No built-in command has one, so
// it is not a misspelling of one, and a module may bring it later.
func (e *Engine) lookupForRule(name string) (known, container bool) {
	table := e.table.Load()
	if cmd := table.lookupFullName([]byte(name)); cmd != nil {
		return true, cmd.Subcommands != nil
	}
	if isAbsentCommand(name) {
		return true, false
	}
	if parent, sub, _ := strings.Cut(name, "|"); isAbsentCommand(parent) && sub != "" && !strings.Contains(sub, "|") {
		// Where the parent is here and has no subcommands, the rule is about its first argument.
		cmd := table.lookup([]byte(parent))
		return cmd == nil || cmd.Subcommands != nil, false
	}
	if !strings.Contains(name, ".") || strings.Contains(name, "|") {
		return false, false
	}
	e.log.Warn("an ACL rule names a command that no module has yet", "command", string(clip([]byte(name), maxQuoted)))
	return true, false
}

func (e *Engine) replaceUsers(definitions []acl.Definition) error {
	users, password := e.access.users, config.RequirePass.In(e.config)
	wasOpen := e.OpenToAll()
	if err := users.Replace(definitions, password); err != nil {
		return err
	}
	if !wasOpen && e.OpenToAll() {
		e.log.Warn("the ACL file lets clients in without a password, as the default user")
	}
	if password != "" && (e.OpenToAll() || users.Authenticate(acl.DefaultName, password) == nil) {
		e.log.Warn("requirepass has no effect, as the default user has rules of its own", "needs-password", !e.OpenToAll())
	}
	return nil
}

var errNoACLFile = errors.New("This Redis instance is not configured to use an ACL file. You may want to specify users via the " +
	"ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users in the Redis configuration.")

func (e *Engine) loadUsers() error {
	if config.ACLFile.In(e.config) == "" {
		return errNoACLFile
	}
	e.access.source.Lock()
	defer e.access.source.Unlock()
	file, err := os.Open(e.config.Resolve(config.ACLFile))
	if err != nil {
		return fmt.Errorf("Error loading ACLs: %w", err)
	}
	defer file.Close()
	definitions, err := acl.ReadFile(config.ACLFile.In(e.config), file)
	if err == nil {
		err = e.replaceUsers(definitions)
	}
	return err
}

func (e *Engine) saveUsers() error {
	if config.ACLFile.In(e.config) == "" {
		return errNoACLFile
	}
	e.access.source.Lock()
	defer e.access.source.Unlock()
	if err := vfs.Replace(vfs.OS{}, e.config.Resolve(config.ACLFile), vfs.Content(e.access.users.File())); err != nil {
		e.log.Error("cannot save the ACL file", "error", err)
		return errors.New("There was an error trying to save the ACLs. Please check the server logs for more information")
	}
	return nil
}

// userLines gives CONFIG REWRITE the users. It leaves out a default user that
// requirepass alone describes, as its line would override a later edit of that.
func (e *Engine) userLines() (lines [][]string) {
	if config.ACLFile.In(e.config) != "" {
		return nil
	}
	stock := acl.StockDefault(config.RequirePass.In(e.config)).Words()
	for _, user := range e.access.users.List() {
		if words := user.Words(); !slices.Equal(words, stock) {
			lines = append(lines, words)
		}
	}
	return lines
}
