package admin

import (
	"bytes"
	"errors"

	"moonbase/server/acl"
	"moonbase/server/command"
	"moonbase/server/consensus"
)

// In a cluster the users are part of the shard's log, so the leader alone changes them,
// under every lock. Other members take them from there, whatever their own files say.

var errMembersLockedOut = errors.New("ERR The members could not log in to each other. " +
	"Give each a masteruser and masterauth that may run CLUSTER PEER, before the users ask for them")

// userChangeFlags are added to the rows of the commands that change users.
func (a *Admin) userChangeFlags() command.Flags {
	if a.node() == nil {
		return 0
	}
	return command.ChangesUsers | command.LocksAll | command.AfterLoad
}

// admitsMembers reports whether a member with this one's settings could log in with these users.
func (c call) admitsMembers(users *acl.Users) bool {
	account := users.Default
	if name, password := c.storage.Credentials(); password != "" {
		account = users.Authenticate(name, password)
	} else if !account.User().Open() {
		return false
	}
	peer := c.Engine.Table().LookupFullName([]byte("cluster|peer"))
	return account != nil && c.CheckACL(account.User(), peer, [][]byte{[]byte("cluster"), []byte("peer")}).Reason == acl.Allowed
}

// checkUserChange tries change on a copy of a shard's users, and returns the reason
// against it, if there is one. A change that fails by itself is left to do so again.
func (c call) checkUserChange(change func(*acl.Users) error) error {
	node := c.admin.node()
	if node == nil || errors.Is(node.View().Down, consensus.ErrNoCluster) {
		return nil
	}
	users := c.Engine.Users
	switch trial := users.Clone(); {
	case change(trial) != nil, bytes.Equal(trial.File(), users.File()):
		return nil
	case c.Engine.Keyspace.IsReplica():
		return errors.New("ERR Users are changed on the shard's leader, and reach the other members from there")
	case c.admitsMembers(users) && !c.admitsMembers(trial) && !c.isOnlyNode():
		return errMembersLockedOut
	}
	return nil
}

// checkRequirePass comes before CONFIG SET requirepass.
func (c call) checkRequirePass(password string) error {
	if c.admin.node() == nil {
		return nil
	}
	if err := c.LockEverything(); err != nil {
		return err
	}
	return c.checkUserChange(func(users *acl.Users) error {
		users.RequirePass(password)
		return nil
	})
}

// logUsers follows a change.
func (c call) logUsers() {
	if c.admin.node() != nil && !c.Engine.Keyspace.IsReplica() {
		c.storage.Member.AppendUsers(c.Engine.Users.File())
		c.noteSettings()
	}
}

// changeUsers applies change, in a cluster to all members.
func (c call) changeUsers(change func(*acl.Users) error) error {
	if err := c.checkUserChange(change); err != nil {
		return err
	}
	if err := change(c.Engine.Users); err != nil {
		return errors.New("ERR " + err.Error())
	}
	c.logUsers()
	return nil
}

// isOnlyNode reports whether the cluster has no other node, so that nobody could be locked out.
func (c call) isOnlyNode() bool {
	shards := c.storage.Member.Topology().Shards
	return len(shards) == 1 && len(shards[0].Nodes) == 1
}
