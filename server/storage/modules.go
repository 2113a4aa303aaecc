package storage

// ModulesDigest implements replication.Host.
func (h replicationHost) ModulesDigest() string { return h.engine.Modules.Digest() }

// ModulesDigest implements consensus.Host.
func (h memberHost) ModulesDigest() string { return h.Modules.Digest() }
