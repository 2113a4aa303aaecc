package hash

import "moonbase/datatypes/packed"

// Load is Set for a hash that is built from nothing. seen must start empty, and
// be given with each field.
func (h *Hash) Load(seen *packed.Filter, field, val []byte) (added bool) {
	if h.Large != nil || !seen.Add(field) || !short(field, val) || !h.hasRoom(field, val) {
		return h.Set(field, val)
	}
	h.Packed = h.seq().Push(field).Push(val)
	return true
}
