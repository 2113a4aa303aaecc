package replication

import (
	"bytes"
	"slices"
	"time"
)

// A replica whose modules differ from its primary's would lack commands or triggers after a
// failover. So the stream names the primary's digest, in the message of a PING, and such a
// replica says so in its acknowledgements.
const (
	digestPrefix = "moonbase-digest:"
	differOption = "modules-differ"
	// differGrace is how long modules may differ before that is logged, since two servers never change together.
	differGrace = 500 * time.Millisecond
)

// AnnounceModules tells the replicas of a change to the modules, without waiting for Tick.
func (n *Node) AnnounceModules() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.announceModules(false)
}

// announceModules adds the digest to the stream, if it has changed or again is set. Only a
// Moonbase has a use for it. It is called with mu held.
func (n *Node) announceModules(again bool) (sent bool) {
	if !n.Recording() || !slices.ContainsFunc(n.replicas, func(r *replica) bool { return r.moonbase }) {
		return false
	}
	digest := n.host.ModulesDigest()
	if sent = again || digest != n.announcedDigest; sent {
		n.announcedDigest = digest
		n.write(encode("PING", digestPrefix+digest))
	}
	return sent
}

// takeDigest notes the digest that a PING names, and reports whether it names one.
func (l *link) takeDigest(ping [][]byte) bool {
	digest, found := bytes.CutPrefix(ping[len(ping)-1], []byte(digestPrefix))
	if found {
		l.node.mu.Lock()
		defer l.node.mu.Unlock()
		l.primaryDigest = string(digest)
	}
	return found
}

// modulesDiffer is called with mu held.
func (l *link) modulesDiffer() bool {
	return l.primaryDigest != "" && l.primaryDigest != l.node.host.ModulesDigest()
}

// logModules logs when the modules begin to differ, and when they stop. It is called with mu held.
func (l *link) logModules() {
	switch log := l.node.log; {
	case !l.modulesDiffer():
		if l.differLogged {
			log.Info("the modules are the same as the primary's again")
		}
		l.differSince, l.differLogged = time.Time{}, false
	case l.differSince.IsZero():
		l.differSince = time.Now()
	case !l.differLogged && time.Since(l.differSince) >= differGrace:
		l.differLogged = true
		log.Warn("the modules or their settings differ from the primary's, so this replica is the last choice to lead; compare MODULE LIST on both")
	}
}

// isLastChoice reports whether r's modules differ while those of another replica do not.
func (r *replica) isLastChoice() bool {
	return r.modulesDiffer && slices.ContainsFunc(r.node.replicas, func(other *replica) bool {
		return other.state == online && other.moonbase && !other.modulesDiffer && other.Port != 0 && other.Host != ""
	})
}
