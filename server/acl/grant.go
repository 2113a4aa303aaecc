package acl

import "slices"

// Grant says which calls a running module command may make for a user.
//
// If the user's rules name the command, it has its module's authority and may
// call anything. Otherwise it may call only the commands that the user may.
// The keys and channels that the module picks for them are not checked, since a
// module may keep state beside the keys that it was given.
type Grant struct {
	user      *User
	authority bool
	// selectors are those that allow the module command. No other can vouch for
	// a call without checking its keys: it may be meant for quite different ones.
	selectors []*Selector
}

// Grant returns the grant for a request for a module command. outer is the grant
// of the module command that makes the request, or the zero value if none does.
func (u *User) Grant(r *Request, outer Grant) Grant {
	if outer.authority {
		return outer
	}
	g := Grant{user: u}
	for _, s := range u.selectors {
		switch {
		case s.check(r).Reason == Allowed:
			if s.names(r) {
				return Grant{user: u, authority: true}
			}
		case !outer.vouches(s, r):
			continue
		}
		g.selectors = append(g.selectors, s)
	}
	return g
}

// IsFor reports whether g was made from these very rules.
func (g Grant) IsFor(u *User) bool { return g.user == u }

// HasAuthority reports whether every call is allowed.
func (g Grant) HasAuthority() bool { return g.authority }

// Allows reports whether the module may make a call, even if the user could not.
func (g Grant) Allows(r *Request) bool {
	return g.authority || slices.ContainsFunc(g.selectors, func(s *Selector) bool { return g.vouches(s, r) })
}

func (g Grant) vouches(s *Selector, r *Request) bool {
	return slices.Contains(g.selectors, s) && s.allowsCommand(r) && s.allowsDatabases(r.Databases)
}

// names reports whether a rule allows the command by its name, and no later one denies it.
func (s *Selector) names(r *Request) bool {
	for _, rule := range slices.Backward(s.commands) {
		if rule.covers(r) && (!rule.allow || rule.categories == 0) {
			return rule.allow
		}
	}
	return false
}

// Authority allows everything. It is that of triggers and timers, which no user calls.
var Authority = Grant{authority: true}
