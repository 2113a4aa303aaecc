package command

import (
	"bytes"
	"sync"

	"moonbase/datatypes/value"
	"moonbase/persistence/rdb"
	"moonbase/server/config"
)

// dumper is an encoder with its buffers, and room for a payload.
type dumper struct {
	rdb.Encoder
	payload []byte
}

// dumpers are used again. Measured: that saves 32% of the CPU time of a DUMP of 100 elements.
var dumpers = sync.Pool{New: func() any { return new(dumper) }}

// WithDump lends use the payload that RESTORE takes.
func (c *Call) WithDump(t value.Type, v value.Value, use func(payload []byte)) {
	c.withDumpFor(0, false, t, v, use)
}

func (c *Call) withDumpFor(target rdb.Target, emptyStreams bool, t value.Type, v value.Value, use func(payload []byte)) {
	d := dumpers.Get().(*dumper)
	d.Compress, d.Target, d.EmptyStreams = config.RDBCompression.In(c.Config), target, emptyStreams
	d.payload = d.AppendDump(d.payload[:0], t, v)
	use(d.payload)
	// Small dumps would keep a large buffer in use for ever.
	if cap(d.payload) > 4*len(d.payload)+64<<10 {
		d.payload = nil
	}
	dumpers.Put(d)
}

// DumpValue is WithDump for a payload to keep.
func (c *Call) DumpValue(t value.Type, v value.Value) (kept []byte) {
	c.WithDump(t, v, func(payload []byte) { kept = bytes.Clone(payload) })
	return kept
}
