package admin

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"moonbase/persistence/vfs"
	"moonbase/server/acl"
	"moonbase/server/config"
)

// openUsers reads the users. It follows the modules, whose commands rules may name.
func (a *Admin) openUsers() error {
	a.engine.Users = a.newUsers()
	config.User.RewriteWith(a.engine.Config, a.userLines)
	a.openingUsers, a.unconfirmedCommands = true, map[string]bool{}
	defer func() { a.openingUsers = false }()
	return a.readUsers(a.engine.Users)
}

func (a *Admin) newUsers() *acl.Users {
	return acl.NewUsers(acl.Options{
		Lookup:      a.lookupForRule,
		AllChannels: func() bool { return config.ACLPubSubDefault.In(a.engine.Config) == "allchannels" },
	})
}

// readUsers takes the users from the config, or from the ACL file.
func (a *Admin) readUsers(users *acl.Users) error {
	var definitions []acl.Definition
	for _, line := range config.User.In(a.engine.Config) {
		definitions = append(definitions, acl.Definition(line))
	}
	switch {
	case config.ACLFile.In(a.engine.Config) == "":
		return a.replaceUsers(users, definitions)
	case definitions != nil:
		return fmt.Errorf("%s: users are defined both here and in aclfile; keep one of the two", definitions[0].Place)
	}
	return a.loadUsers(users)
}

// followRequirePass comes after CONFIG SET has succeeded. A watcher would also run
// when a change is undone, and so wipe the passwords that ACL rules have set.
func (c call) followRequirePass() {
	c.admin.usersSource.Lock()
	defer c.admin.usersSource.Unlock()
	c.Engine.Users.RequirePass(config.RequirePass.In(c.Config))
	c.logUsers()
}

// lookupForRule also accepts any name with a dot. No built-in command has one, so
// it is not a misspelling of one, and a module may bring it later.
func (a *Admin) lookupForRule(name string) (known, container bool) {
	table := a.engine.Table()
	if cmd := table.LookupFullName([]byte(name)); cmd != nil {
		return true, cmd.Subcommands != nil
	}
	if isAbsentCommand(name) {
		return true, false
	}
	if parent, sub, _ := strings.Cut(name, "|"); isAbsentCommand(parent) && sub != "" && !strings.Contains(sub, "|") {
		// Where the parent is here and has no subcommands, the rule is about its first argument.
		cmd := table.Lookup([]byte(parent))
		return cmd == nil || cmd.Subcommands != nil, false
	}
	switch {
	case strings.Contains(name, "|"):
		return false, false
	case a.openingUsers:
		a.unconfirmedCommands[name] = true
	case strings.Contains(name, "."):
		a.warnOfAbsentCommand(name)
	default:
		return false, false
	}
	return true, false
}

func (a *Admin) replaceUsers(users *acl.Users, definitions []acl.Definition) error {
	password := config.RequirePass.In(a.engine.Config)
	wasOpen := a.engine.OpenToAll()
	if err := users.Replace(definitions, password); err != nil || users != a.engine.Users { // A trial warns of nothing.
		return err
	}
	if !wasOpen && a.engine.OpenToAll() {
		a.engine.Log.Warn("the ACL file lets clients in without a password, as the default user")
	}
	if password != "" && (a.engine.OpenToAll() || users.Authenticate(acl.DefaultName, password) == nil) {
		a.engine.Log.Warn("requirepass has no effect, as the default user has rules of its own", "needs-password", !a.engine.OpenToAll())
	}
	return nil
}

var errNoACLFile = errors.New("This Redis instance is not configured to use an ACL file. You may want to specify users via the " +
	"ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users in the Redis configuration.")

func (a *Admin) loadUsers(users *acl.Users) error {
	if config.ACLFile.In(a.engine.Config) == "" {
		return errNoACLFile
	}
	a.usersSource.Lock()
	defer a.usersSource.Unlock()
	file, err := os.Open(a.engine.Config.Resolve(config.ACLFile))
	if err != nil {
		return fmt.Errorf("Error loading ACLs: %w", err)
	}
	defer file.Close()
	definitions, err := acl.ReadFile(config.ACLFile.In(a.engine.Config), file)
	if err == nil {
		err = a.replaceUsers(users, definitions)
	}
	return err
}

func (a *Admin) saveUsers() error {
	if config.ACLFile.In(a.engine.Config) == "" {
		return errNoACLFile
	}
	a.usersSource.Lock()
	defer a.usersSource.Unlock()
	if err := vfs.Replace(vfs.OS{}, a.engine.Config.Resolve(config.ACLFile), vfs.Content(a.engine.Users.File())); err != nil {
		a.engine.Log.Error("cannot save the ACL file", "error", err)
		return errors.New("There was an error trying to save the ACLs. Please check the server logs for more information")
	}
	return nil
}

// userLines gives CONFIG REWRITE the users. It leaves out a default user that
// requirepass alone describes, as its line would override a later edit of that.
func (a *Admin) userLines() (lines [][]string) {
	if config.ACLFile.In(a.engine.Config) != "" {
		return nil
	}
	stock := acl.StockDefault(config.RequirePass.In(a.engine.Config)).Words()
	for _, user := range a.engine.Users.List() {
		if words := user.Words(); !slices.Equal(words, stock) {
			lines = append(lines, words)
		}
	}
	return lines
}

// absentCommands are those of Redis and Valkey that Moonbase lacks. Rules may name
// them and their subcommands, so that ACLs written for those servers load.
var absentCommands = strings.Fields(`
	asking cluster clusterscan commandlog failover host: hotkeys pfdebug pfselftest post readonly readwrite
	restore-asking sentinel sflush stralgo trimslots xcfgset xidmprecord
	client|capa client|import-source module|load module|loadex module|unload script|show
	arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop
	arring arscan arseek arset
	vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim`)

func isAbsentCommand(name string) bool { return slices.Contains(absentCommands, name) }
