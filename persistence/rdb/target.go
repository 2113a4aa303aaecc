package rdb

import (
	"errors"
	"math"
)

// Target is the kind of server that an Encoder writes for, named by the newest
// version that it reads.
//
// The zero Target is no server in particular, and leaves nothing out. Any other
// gets a stream without the counters and times that it does not keep.
type Target Version

// The servers that read different formats.
const (
	Redis62  = Target(VersionBase)
	Redis70  = Target(VersionFunctions)
	Redis72  = Target(VersionActiveTime) // And Valkey before 9.
	Redis74  = Target(VersionFieldExpiry)
	Redis88  = Target(VersionReleased)
	Valkey90 = Target(versionValkey)
	// Valkey91 reads the same versions as Valkey90, but the newer form of back lengths.
	Valkey91 = Valkey90 + 1
)

// ErrTooNew is the error for data that the Target cannot hold.
var ErrTooNew = errors.New("the data needs a newer RDB version")

// versionTooNew is what an Encoder reports for such data. It is above every other.
const versionTooNew Version = math.MaxInt16

// Reads reports whether the server loads a file or payload of version v.
func (t Target) Reads(v Version) bool {
	if t >= Valkey90 {
		return v <= VersionActiveTime || v == versionValkey
	}
	return t == 0 || v <= Version(t)
}

// wideBackLengths reports whether the server is older than the change to listpacks
// that listpackBuilder describes.
func (t Target) wideBackLengths() bool { return t != 0 && t < Redis88 || t == Valkey90 }
