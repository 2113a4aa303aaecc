package raftlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"moonbase/persistence/vfs"
)

// Identity is what a node must never forget, besides its log. A node that has lost
// it is a new node, as it could otherwise vote twice in one term.
type Identity struct {
	Node ID
	// Cluster is empty until the node has founded or joined one.
	Cluster ID `json:",omitempty"`
	// Founding is set while the base of a new cluster is written. If the base on
	// disk turns out to be that one, it becomes Cluster.
	Founding ID `json:",omitempty"`
	// HasLog says that the append-only file is Cluster's log.
	HasLog     bool
	Term, Vote uint64
}

func (p Paths) identity() string { return filepath.Join(p.Dir, "moonbase.member") }

// readIdentity returns the zero Identity if the folder has none.
func readIdentity(fsys vfs.FS, paths Paths) (identity Identity, err error) {
	text, err := vfs.ReadFile(fsys, paths.identity())
	if errors.Is(err, fs.ErrNotExist) {
		return identity, nil
	}
	if err == nil && (json.Unmarshal(text, &identity) != nil || !identity.Node.Valid()) {
		err = fmt.Errorf("%s is damaged. %s", paths.identity(), ReplaceAdvice)
	}
	return identity, err
}

// ReplaceAdvice ends a message about files that a member can no longer trust.
const ReplaceAdvice = "Start this node with an empty folder, and put it in the member's place with: moonbase cluster replace"

// Identity returns the node's identity, as it is on disk.
func (l *Log) Identity() Identity {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.identity
}

// changeIdentity is called with writing held.
func (l *Log) changeIdentity(change func(*Identity)) error {
	identity := l.identity
	if change(&identity); identity == l.identity {
		return nil
	}
	text, _ := json.Marshal(identity) // It has only plain fields.
	if err := vfs.Replace(l.fs, l.paths.identity(), vfs.Content(append(text, '\n'))); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.identity = identity
	return nil
}

// SetVote stores the term, and whom the node has voted for in it.
func (l *Log) SetVote(term, vote uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.changeIdentity(func(id *Identity) { id.Term, id.Vote = term, vote })
}

// Join ties a node that is in no cluster to one. Its log begins with the first Install.
func (l *Log) Join(cluster ID) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.changeIdentity(func(id *Identity) { id.Cluster, id.Founding = cluster, "" })
}

// IsMember reports whether the append-only file in a folder is a member's log.
func IsMember(fsys vfs.FS, paths Paths) (bool, error) {
	identity, err := readIdentity(fsys, paths)
	return identity.Cluster != "" || identity.Founding != "", err
}

// Detach makes a member's folder a standalone server's, for good. It keeps every
// entry, committed or not. keepID must store the highest ID that the log has handed out.
func Detach(options Options, keepID func(last int64) error) error {
	l, err := Open(options)
	if err != nil {
		return err
	}
	lastID := l.lastID
	if err := errors.Join(l.Close(), keepID(lastID)); err != nil {
		return err
	}
	return errors.Join(l.fs.Remove(l.paths.identity()), l.fs.SyncDir(l.paths.Dir))
}
