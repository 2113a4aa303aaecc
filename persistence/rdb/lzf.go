package rdb

import (
	"encoding/binary"
	"slices"
)

// LZF data is a series of runs, each led by a control byte:
//
//	000LLLLL                     L+1 literal bytes follow
//	LLLDDDDD DDDDDDDD            copy L+2 bytes from D+1 bytes back
//	111DDDDD LLLLLLLL DDDDDDDD   copy L+9 bytes from D+1 bytes back
const (
	lzfMaxLiteral  = 32
	lzfMaxMatch    = 255 + 9
	lzfMaxDistance = 1 << 13
)

// lzfRun decodes the run that src starts with, into its length and how far back
// it copies from, which is 0 for a literal. size is 0 if src is cut short.
func lzfRun(src []byte) (length, distance, size int) {
	control := int(src[0])
	switch {
	case control < lzfMaxLiteral && len(src) > control+1:
		return control + 1, 0, control + 2
	case control >= 0xe0 && len(src) > 2:
		return int(src[1]) + 9, (control&0x1f<<8 | int(src[2])) + 1, 3
	case control >= lzfMaxLiteral && control < 0xe0 && len(src) > 1:
		return control>>5 + 2, (control&0x1f<<8 | int(src[1])) + 1, 2
	}
	return 0, 0, 0
}

// lzfSize returns the size of what src holds, or -1 if it is cut short.
func lzfSize(src []byte) (total int) {
	for len(src) > 0 {
		length, _, size := lzfRun(src)
		if size == 0 {
			return -1
		}
		total, src = total+length, src[size:]
	}
	return total
}

// appendDecompressed appends what src holds, which must come to total bytes.
func appendDecompressed(dst, src []byte, total int) ([]byte, bool) {
	if total > cap(dst)-len(dst) && lzfSize(src) != total {
		return dst, false
	}
	dst = slices.Grow(dst, total)
	out, at := dst[len(dst):len(dst)+total], 0
	for len(src) > 0 {
		length, distance, size := lzfRun(src)
		if size == 0 || distance > at || length > total-at {
			return dst, false
		}
		// A short run is copied with what follows it, which the next run overwrites.
		switch roomy := length <= 16 && total-at >= 16; {
		case distance == 0 && roomy && len(src) > 16:
			*(*[16]byte)(out[at:]) = [16]byte(src[1:])
			at += length
		case distance == 0:
			at += copy(out[at:], src[1:size])
		case roomy && distance >= length:
			*(*[16]byte)(out[at:]) = [16]byte(out[at-distance:])
			at += length
		default:
			// A copy may overlap itself, and then repeats what it has written.
			for from, end := at-distance, at+length; at < end; {
				at += copy(out[at:end], out[from:at])
			}
		}
		src = src[size:]
	}
	return dst[:len(dst)+total], at == total
}

// lzfTable holds where each hash of four bytes was last seen. Every candidate is
// checked against the data, so the table is never cleared between strings.
type lzfTable [1 << 12]uint32

// appendCompressed appends src in LZF form.
func (t *lzfTable) appendCompressed(dst, src []byte) []byte {
	literal := 0
	for at := 0; at+4 <= len(src); {
		word := binary.LittleEndian.Uint32(src[at:])
		slot := &t[word*2654435761>>20]
		from := int(*slot)
		*slot = uint32(at)
		if from >= at || at-from > lzfMaxDistance || binary.LittleEndian.Uint32(src[from:]) != word {
			at += 1 + (at-literal)>>6 // hurry through data that does not compress
			continue
		}
		length, limit := 4, min(lzfMaxMatch, len(src)-at)
		for length+8 <= limit && binary.LittleEndian.Uint64(src[from+length:]) == binary.LittleEndian.Uint64(src[at+length:]) {
			length += 8
		}
		for length < limit && src[from+length] == src[at+length] {
			length++
		}
		dst = appendLiterals(dst, src[literal:at])
		if back := at - from - 1; length < 9 {
			dst = append(dst, byte((length-2)<<5|back>>8), byte(back))
		} else {
			dst = append(dst, byte(0xe0|back>>8), byte(length-9), byte(back))
		}
		at += length
		literal = at
	}
	return appendLiterals(dst, src[literal:])
}

func appendLiterals(dst, src []byte) []byte {
	for run := range slices.Chunk(src, lzfMaxLiteral) {
		dst = append(append(dst, byte(len(run)-1)), run...)
	}
	return dst
}
