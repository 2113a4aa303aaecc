package rdb

import (
	"encoding/binary"
	"errors"

	"moonbase/datatypes/value"
)

// A payload ends in its version, in two bytes, and a checksum of all before it.
const payloadFooter = 2 + 8

// ErrPayload is the error for a payload whose footer is wrong. Any other fault in
// one is an *Error.
var ErrPayload = errors.New("payload version or checksum are wrong")

// AppendDump appends the payload that DUMP returns for a value.
func (e *Encoder) AppendDump(dst []byte, t value.Type, v value.Value) []byte {
	encoding, version := e.load(t, v)
	if e.tableUsed { // Or equal values might give different payloads.
		*e.table, e.tableUsed = lzfTable{}, false
	}
	return appendFooter(e.appendValue(append(dst, encoding), encoding), len(dst), version)
}

// PayloadVersion returns the version that a whole payload names.
func PayloadVersion(payload []byte) Version {
	return Version(binary.LittleEndian.Uint16(payload[len(payload)-payloadFooter:]))
}

// AppendFunctionDump appends the payload that FUNCTION DUMP returns for the
// libraries with these sources.
func (e *Encoder) AppendFunctionDump(dst []byte, sources [][]byte) []byte {
	start := len(dst)
	for _, source := range sources {
		dst = e.appendFunction(dst, source)
	}
	return appendFooter(dst, start, VersionFunctions)
}

func appendFooter(dst []byte, start int, v Version) []byte {
	dst = binary.LittleEndian.AppendUint16(dst, uint16(v))
	return binary.LittleEndian.AppendUint64(dst, checksum(0, dst[start:]))
}

// openPayload checks a payload's footer, and returns a decoder of the rest.
func openPayload(payload []byte, options Options) (*decoder, error) {
	end := len(payload) - payloadFooter
	if end < 0 {
		return nil, ErrPayload
	}
	version := PayloadVersion(payload)
	// As in a file, zero stands for a checksum that was not computed.
	stored := binary.LittleEndian.Uint64(payload[end+2:])
	if !version.readable() || stored != 0 && stored != checksum(0, payload[:end+2]) {
		return nil, ErrPayload
	}
	options.Size = int64(end)
	return &decoder{input: newInput(options, nil, payload[:end]), version: version}, nil
}

// ReadDump checks and decodes the payload of RESTORE. The value shares no memory
// with it.
func ReadDump(payload []byte, options Options) (t value.Type, v value.Value, err error) {
	d, err := openPayload(payload, options)
	if err != nil {
		return t, v, err
	}
	defer catch(&err)
	found := d.readValue(d.byte())
	if found == value.None {
		d.fail("collection without elements")
	}
	if d.used < len(d.window) {
		d.fail("bytes follow the value")
	}
	return found, value.Value{Packed: d.value.Packed, Large: d.value.Large}, nil
}

// ReadFunctionDump checks the payload of FUNCTION RESTORE, and returns the source
// of each library.
func ReadFunctionDump(payload []byte, options Options) (_ [][]byte, err error) {
	d, err := openPayload(payload, options)
	if err != nil {
		return nil, err
	}
	defer catch(&err)
	var sources [][]byte
	for d.used < len(d.window) {
		if d.byte() != opFunction {
			d.fail("given type is not a function")
		}
		sources = append(sources, d.appendString(nil))
	}
	return sources, nil
}
