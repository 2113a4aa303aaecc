package storage

// ModulesDigest implements replication.Host.
func (h replicationHost) ModulesDigest() string { return h.engine.Modules.Digest() }
