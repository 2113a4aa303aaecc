package command

import (
	"slices"
	"strings"

	"moonbase/server/acl"
)

// groupCategories has the groups whose category goes by another name. The pubsub
// category goes by the flag, as the group has commands outside it.
var groupCategories = map[string]string{
	"generic": "keyspace", "sorted-set": "sortedset", "transactions": "transaction", "pubsub": "",
}

// categoryFlags has the flags that put a command in a category.
var categoryFlags = map[string]Flags{
	"read": ReadOnly, "write": Write, "pubsub": PubSub, "admin": Admin, "dangerous": Admin, "fast": Fast, "blocking": Blocking,
}

// inCategory reports whether cmd is in one of acl.Categories. A row's Categories
// adds to what its group and flags imply or, after a minus sign, takes from it.
func (cmd *Spec) inCategory(category string) bool {
	group, renamed := groupCategories[cmd.Group]
	if !renamed {
		group = cmd.Group
	}
	switch listed := strings.Fields(cmd.Categories); {
	case slices.Contains(listed, "-"+category):
		return false
	case slices.Contains(listed, category):
		return true
	case category == "slow":
		return !cmd.Has(Fast)
	case category == "read" && group == "scripting": // Being allowed to read must not allow scripts.
		return false
	}
	return cmd.Has(categoryFlags[category]) || category == group && (cmd.Run != nil || cmd.Subcommands == nil)
}

// ACLCategories lists the ACL categories that cmd is in.
func (cmd *Spec) ACLCategories() []string {
	return slices.DeleteFunc(slices.Clone(acl.Categories), func(category string) bool { return !cmd.inCategory(category) })
}
