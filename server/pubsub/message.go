package pubsub

import "moonbase/datatypes/resp"

// keptMessage is the largest buffer that outlives its message.
// Measured: reusing it saves up to a fifth of the CPU time of a pipelined PUBLISH.
const keptMessage = 16 << 10

// Message is a message on its way to subscribers. It is encoded once for all of
// them, since RESP2's array and RESP3's push differ only in their first byte.
type Message struct {
	encoded []byte
}

// Bytes returns the message in one protocol. They hold until the next call.
func (m *Message) Bytes(resp3 bool) []byte {
	m.encoded[0] = '*'
	if resp3 {
		m.encoded[0] = '>'
	}
	return m.encoded
}

func (m *Message) encode(matched Kind, name, channel, payload []byte) {
	switch matched {
	case Pattern:
		m.encoded = resp.AppendCommand(m.encoded[:0], []byte("pmessage"), name, channel, payload)
	case Shard:
		m.encoded = resp.AppendCommand(m.encoded[:0], []byte("smessage"), channel, payload)
	default:
		m.encoded = resp.AppendCommand(m.encoded[:0], []byte("message"), channel, payload)
	}
}

func (m *Message) release() {
	if cap(m.encoded) > keptMessage {
		m.encoded = nil
	}
}
