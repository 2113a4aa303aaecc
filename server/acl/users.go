package acl

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// DefaultName is the user that a new connection acts as. It cannot be deleted.
const DefaultName = "default"

// Account is a user's identity from creation to deletion. A user that is deleted
// and made again has another.
type Account struct {
	user    atomic.Pointer[User]
	deleted atomic.Bool
}

// User returns the rules that are in force now. Those of a deleted user allow nothing.
func (a *Account) User() *User { return a.user.Load() }

// Deleted reports whether the user is gone.
func (a *Account) Deleted() bool { return a.deleted.Load() }

func newAccount(u *User) *Account {
	a := new(Account)
	a.user.Store(u)
	return a
}

// Server is the account of a server's own work. Nobody can log in to it or change it.
var Server = newAccount(&User{
	name: "(superuser)", unrestricted: true, selectors: []*Selector{{allCommands: true, allKeys: true, allChannels: true}},
})

// Users is a server's accounts.
type Users struct {
	options Options
	// Default is the account of DefaultName.
	Default *Account

	mu       sync.RWMutex
	accounts map[string]*Account
}

// NewUsers returns a set with only the default user, which may do everything.
func NewUsers(options Options) *Users {
	account := newAccount(StockDefault(""))
	return &Users{options: options, Default: account, accounts: map[string]*Account{DefaultName: account}}
}

// StockDefault returns the default user of a server whose only rule is requirepass.
func StockDefault(requirepass string) *User {
	u := *Server.User()
	u.name, u.enabled = DefaultName, true
	return u.withOnly(requirepass)
}

// withOnly returns u with one password or, if that is empty, with need of none.
func (u User) withOnly(password string) *User {
	if u.noPass, u.hashes = password == "", nil; !u.noPass {
		u.hashes = []string{hashOf(password)}
	}
	return &u
}

// RequirePass replaces the default user's passwords. An empty one lets anyone in.
func (us *Users) RequirePass(password string) {
	us.mu.Lock()
	defer us.mu.Unlock()
	us.Default.user.Store(us.Default.User().withOnly(password))
}

// Find returns a user's account, or nil.
func (us *Users) Find(name string) *Account {
	us.mu.RLock()
	defer us.mu.RUnlock()
	return us.accounts[name]
}

// Authenticate returns the account that a name and password open, or nil.
func (us *Users) Authenticate(name, password string) *Account {
	hash := hashOf(password) // First, so that the time taken does not tell which users exist.
	if account := us.Find(name); account != nil && account.User().accepts(hash) {
		return account
	}
	return nil
}

// List returns the users in order of name.
func (us *Users) List() []*User {
	us.mu.RLock()
	defer us.mu.RUnlock()
	var list []*User
	for _, name := range slices.Sorted(maps.Keys(us.accounts)) {
		list = append(list, us.accounts[name].User())
	}
	return list
}

// Set applies rules to a user, whom it creates if need be: all of them, or none.
func (us *Users) Set(name string, rules []string) error {
	if err := checkName(name); err != nil {
		return err
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	base := us.options.blank(name)
	if account := us.accounts[name]; account != nil {
		base = account.User()
	}
	u, err := us.options.edit(base, rules)
	if err == nil {
		us.put(u)
	}
	return err
}

func (us *Users) put(u *User) {
	if account := us.accounts[u.name]; account != nil {
		account.user.Store(u)
	} else {
		us.accounts[u.name] = newAccount(u)
	}
}

// Delete removes users, and counts those that existed.
func (us *Users) Delete(names []string) (deleted int, err error) {
	if slices.Contains(names, DefaultName) {
		return 0, errors.New("The 'default' user cannot be removed")
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	for _, name := range names {
		if us.accounts[name] != nil {
			us.remove(name)
			deleted++
		}
	}
	return deleted, nil
}

func (us *Users) remove(name string) {
	account := us.accounts[name]
	account.deleted.Store(true)
	account.user.Store(&User{name: name, selectors: []*Selector{{}}})
	delete(us.accounts, name)
}

// Clone returns the same users, with accounts that nobody is logged in to.
func (us *Users) Clone() *Users {
	clone := NewUsers(us.options)
	for _, u := range us.List() {
		clone.put(u)
	}
	return clone
}
