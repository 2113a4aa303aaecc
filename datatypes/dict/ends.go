package dict

import "encoding/binary"

// Ends is a key's size and some bytes from each end, which compare with no loop
// or call. They tell apart all keys of up to EndsCover bytes.
type Ends struct {
	Size       int
	Head, Tail uint64
}

// EndsCover is the most bytes that Ends hold, half from each end.
const EndsCover = 16

// EndsOf returns the Ends of key.
func EndsOf(key []byte) Ends {
	switch n := len(key); {
	case n >= 8:
		return Ends{n, binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[n-8:])}
	case n >= 4:
		return Ends{Size: n, Head: uint64(binary.LittleEndian.Uint32(key))<<32 | uint64(binary.LittleEndian.Uint32(key[n-4:]))}
	case n > 0:
		return Ends{Size: n, Head: uint64(key[0])<<16 | uint64(key[n/2])<<8 | uint64(key[n-1])}
	}
	return Ends{}
}
