package engine

import (
	"errors"

	"moonbase/server/acl"
	"moonbase/server/config"
)

// unauthenticatedOutput leaves room for the refusals of a long pipeline, and no more.
var unauthenticatedOutput = config.OutputLimit{Hard: 256 << 10}

// OpenToAll reports whether the default user is on and needs no password.
func (e *Engine) OpenToAll() bool { return e.Users.Default.User().Open() }

// NeedsAuth reports whether the client must authenticate before it may do anything
// else. Any goroutine may call it.
func (s *Session) NeedsAuth() bool { return !s.authenticated.Load() && !s.Engine.OpenToAll() }

// logOut makes the session that of a new client. One that arrives while the server
// is open to all stays logged in when a password is set.
func (s *Session) logOut() {
	if !s.IsClient() {
		s.logIn(acl.Server)
		return
	}
	s.account.Store(s.Engine.Users.Default)
	s.authenticated.Store(s.Engine.OpenToAll())
}

func (s *Session) logIn(account *acl.Account) {
	s.account.Store(account)
	s.authenticated.Store(true)
}

// User returns the session's rules as they are now. Any goroutine may call it.
func (s *Session) User() *acl.User { return s.account.Load().User() }

// Authenticate leaves the session as it was if the password is wrong.
func (c *Call) Authenticate(name, password []byte) error {
	account := c.Engine.Users.Authenticate(string(name), string(password))
	switch {
	case account == nil:
		c.logRefusal(acl.DeniedAuth, c.Args[0], name)
		return errWrongPass
	case c.IsClient():
		c.logIn(account)
	}
	return nil
}

var (
	errNoAuth    = errors.New("NOAUTH Authentication required.")
	errWrongPass = errors.New("WRONGPASS invalid username-password pair or user is disabled.")
)

// Account is whom the session is logged in as. Any goroutine may call it.
func (s *Session) Account() *acl.Account { return s.account.Load() }
