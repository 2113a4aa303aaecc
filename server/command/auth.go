package command

import (
	"errors"

	"moonbase/server/acl"
	"moonbase/server/config"
)

func init() {
	register("connection", &Command{Name: "auth", Arity: -2, Flags: NoScript | Loading | Stale | Fast | NoAuth | AllowBusy, Since: "1.0.0",
		Syntax: "[username] password", Summary: "Logs the connection in as a user.", Run: authCommand})
}

var (
	errNoAuth    = errors.New("NOAUTH Authentication required.")
	errWrongPass = errors.New("WRONGPASS invalid username-password pair or user is disabled.")
	errHelloAuth = errors.New("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
		"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
)

// unauthenticatedOutput leaves room for the refusals of a long pipeline, and no more.
var unauthenticatedOutput = config.OutputLimit{Hard: 256 << 10}

// OpenToAll reports whether the default user is on and needs no password.
func (e *Engine) OpenToAll() bool { return e.access.users.Default.User().Open() }

// NeedsAuth reports whether the client must authenticate before it may do anything
// else. Any goroutine may call it.
func (s *Session) NeedsAuth() bool { return !s.authenticated.Load() && !s.engine.OpenToAll() }

// logOut makes the session that of a new client. One that arrives while the server
// is open to all stays logged in when a password is set.
func (s *Session) logOut() {
	if s.conn == nil {
		s.logIn(acl.Server)
		return
	}
	s.account.Store(s.engine.access.users.Default)
	s.authenticated.Store(s.engine.OpenToAll())
}

func (s *Session) logIn(account *acl.Account) {
	s.account.Store(account)
	s.authenticated.Store(true)
}

// user returns the session's rules as they are now. Any goroutine may call it.
func (s *Session) user() *acl.User { return s.account.Load().User() }

func authCommand(c *Call) error {
	name := []byte(acl.DefaultName)
	switch {
	case len(c.args) > 3:
		return errSyntax
	case len(c.args) == 3:
		name = c.args[1]
	case c.engine.access.users.Default.User().NoPass():
		return errors.New("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := c.authenticate(name, c.args[len(c.args)-1]); err != nil {
		return err
	}
	return c.replyOK()
}

// authenticate leaves the session as it was if the password is wrong.
func (c *Call) authenticate(name, password []byte) error {
	account := c.engine.access.users.Authenticate(string(name), string(password))
	switch {
	case account == nil:
		c.logRefusal(acl.DeniedAuth, c.args[0], name)
		return errWrongPass
	case c.conn != nil:
		c.logIn(account)
	}
	return nil
}
