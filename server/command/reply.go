package command

import "moonbase/datatypes/resp"

// openMap is a map in a reply, which counts its own pairs.
type openMap struct {
	reply resp.Reply
	pairs int
}

func beginMap(reply resp.Reply) *openMap {
	reply.Begin(resp.Map)
	return &openMap{reply: reply}
}

// key starts a pair. The caller writes one value to the result.
func (m *openMap) key(name string) resp.Reply {
	m.pairs++
	m.reply.BulkString(name)
	return m.reply
}

// text adds a pair, unless the value is empty.
func (m *openMap) text(name, value string) {
	if value != "" {
		m.key(name).BulkString(value)
	}
}

func (m *openMap) end() { m.reply.End(m.pairs) }
