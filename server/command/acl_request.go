package command

import (
	"fmt"

	"moonbase/server/acl"
)

// ACLBuffers describes one session's requests to package acl without allocating.
type ACLBuffers struct {
	keys               []acl.Key
	databases, indexes []int
}

// Request describes a request that fits cmd's arity. It holds until the next call.
func (b *ACLBuffers) Request(cmd *Spec, args [][]byte, selected int) acl.Request {
	b.keys = b.keys[:0]
	for i := range cmd.Keys {
		spec := &cmd.Keys[i]
		needs := spec.FlagsFor(args).Needs()
		b.indexes = spec.AppendIndexes(b.indexes[:0], args)
		for _, index := range b.indexes {
			b.keys = append(b.keys, acl.Key{Index: index, Needs: needs})
		}
	}
	r := acl.Request{Command: &cmd.ACL, Args: args, Keys: b.keys, Databases: b.databasesUsed(cmd, args, selected)}
	if r.Patterns = cmd.Channels == AllPatterns; cmd.Channels == FirstChannel {
		r.Channels = 1
	} else if cmd.Channels != NoChannels {
		r.Channels = len(args) - 1
	}
	return r
}

// dataCategories have the commands that use the selected database even without naming a key.
var dataCategories = acl.CategoriesNamed("keyspace", "read", "write")

// databasesUsed lists the databases that a request uses or selects. The list holds until the next call.
func (b *ACLBuffers) databasesUsed(cmd *Spec, args [][]byte, selected int) []int {
	used := b.databases[:0]
	if cmd.Keys != nil || cmd.Databases == nil && (cmd.ACL.Categories&dataCategories != 0 || cmd.Has(ScansKeyspace) && !cmd.Has(Admin)) {
		used = append(used, selected)
	}
	if cmd.Databases != nil {
		used = append(used, cmd.Databases(args)...)
	}
	b.databases = used
	return used
}

// ExplainDenial words a denial. Only with args does it name the key or channel.
func ExplainDenial(d acl.Denial, user *acl.User, cmd *Spec, args [][]byte) string {
	switch {
	case d.Reason == acl.DeniedCommand:
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", user.Name(), cmd.Name)
	case args == nil, d.Reason == acl.DeniedDatabase:
		return "No permissions to access a " + d.Reason.String()
	}
	return fmt.Sprintf("User %s has no permissions to access the '%s' %s", user.Name(), args[d.Index], d.Reason)
}
