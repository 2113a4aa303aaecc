// Package rdb reads and writes Redis's snapshot format, and the payloads of DUMP
// and FUNCTION DUMP, which are pieces of it. It knows nothing of the keyspace.
//
// A Reader yields the records of a file from Redis up to 8.8 or Valkey up to
// 9.1. An Encoder turns keys into bytes, on as many goroutines as there are
// Encoders, and a Writer frames those bytes as a file.
//
// What is written is of the lowest version that can hold it: VersionBase, unless
// a value needs more.
package rdb

import (
	"moonbase/datatypes/value"
)

// Version is a version of the format.
type Version int

// The versions that are written.
const (
	// VersionBase is read by Redis 6.2 and later, and by Valkey.
	VersionBase Version = 9
	// VersionFunctions adds function libraries, and the counters behind a consumer
	// group's lag. Redis reads it from 7.0.
	VersionFunctions Version = 10
	// VersionActiveTime adds when a stream's consumer was last active. Redis reads
	// it from 7.2.
	VersionActiveTime Version = 11
	// VersionFieldExpiry adds hash fields with a deadline. Redis reads it from
	// 7.4, and Valkey does not.
	VersionFieldExpiry Version = 12
	// VersionReleased adds pending stream entries that XNACK released. Redis
	// reads it from 8.8, and Valkey does not.
	VersionReleased Version = 14
)

const (
	versionChecksum Version = 5  // the first whose files end in a checksum
	versionValkey   Version = 80 // Valkey 9's, which numbers its new types its own way
)

func (v Version) readable() bool { return v >= 1 && v <= VersionReleased || v == versionValkey }

// Kind tells which fields of a Record are set.
type Kind uint8

// The kinds of record.
const (
	// KindKey is a key: every field but Text.
	KindKey Kind = iota
	// KindAux is a fact about the file, such as "repl-id": Key and Text.
	KindAux
	// KindFunction is a function library, whose source is Text.
	KindFunction
)

// Record is one item of a file.
type Record struct {
	Kind Kind
	Type value.Type
	// Freq is the key's LFU counter, if HasFreq.
	Freq    uint8
	HasFreq bool
	DB      int
	Key     []byte
	// Value has no Edit. Its Large, if any, is the receiver's to keep.
	Value value.Value
	// ExpireAt is in Unix milliseconds, or 0. It may lie in the past, as may the
	// deadlines of a hash's fields.
	ExpireAt int64
	// Idle is the seconds since the key was last used.
	Idle int64
	Text []byte
	// Offset is where the record starts, for messages about it.
	Offset int64
}

// The first byte of a key's record gives its type and encoding.
const (
	typeString             = 0
	typeList               = 1
	typeSet                = 2
	typeZSetText           = 3
	typeHash               = 4
	typeZSet               = 5
	typeModule             = 7
	typeHashZipmap         = 9
	typeListZiplist        = 10
	typeSetIntset          = 11
	typeZSetZiplist        = 12
	typeHashZiplist        = 13
	typeListZiplists       = 14
	typeStream1            = 15
	typeHashListpack       = 16
	typeZSetListpack       = 17
	typeListListpacks      = 18
	typeStream2            = 19 // adds the counters behind a group's lag
	typeSetListpack        = 20
	typeStream3            = 21 // adds a consumer's active time
	typeValkeyHashExpiry   = 22
	typeHashExpiry         = 24
	typeHashListpackExpiry = 25
	typeStream4            = 26 // adds idempotent producers
	typeStream5            = 27 // adds released entries
	typeArray              = 28
)

// Any other record starts with an opcode.
const (
	opFirst         = 240
	opSlotInfo      = 244
	opFunction      = 245
	opModuleAux     = 247
	opIdle          = 248
	opFreq          = 249
	opAux           = 250
	opResizeDB      = 251
	opExpireMs      = 252
	opExpireSeconds = 253
	opSelectDB      = 254
	opEOF           = 255
)

// The first byte of a length, beyond the 6-bit ones, or of an encoded string.
const (
	length14    = 0x40
	length32    = 0x80
	length64    = 0x81
	stringInt8  = 0xc0
	stringInt16 = 0xc1
	stringInt32 = 0xc2
	stringLZF   = 0xc3
)
