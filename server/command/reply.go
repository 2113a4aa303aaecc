package command

import "moonbase/datatypes/resp"

// OpenMap is a map in a reply, which counts its own pairs.
type OpenMap struct {
	reply resp.Reply
	Pairs int
}

// BeginMap starts a map whose length is not known yet. End must follow.
func BeginMap(reply resp.Reply) *OpenMap {
	reply.Begin(resp.Map)
	return &OpenMap{reply: reply}
}

// Key starts a pair. The caller writes one value to the result.
func (m *OpenMap) Key(name string) resp.Reply {
	m.Pairs++
	m.reply.BulkString(name)
	return m.reply
}

// Text adds a pair, unless the value is empty.
func (m *OpenMap) Text(name, value string) {
	if value != "" {
		m.Key(name).BulkString(value)
	}
}

// End closes the map.
func (m *OpenMap) End() { m.reply.End(m.Pairs) }

// WriteTexts writes an array or set, as begin says.
func WriteTexts(r resp.Reply, begin func(int), texts []string) {
	begin(len(texts))
	for _, text := range texts {
		r.BulkString(text)
	}
}

// WriteNames writes a set of status replies, each after prefix.
func WriteNames(r resp.Reply, prefix string, names []string) {
	r.Set(len(names))
	for _, name := range names {
		r.Status(prefix + name)
	}
}
