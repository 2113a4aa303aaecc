package stdlib

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"slices"
	"strings"

	"moonbase/scripting/lua/vm"
)

var cryptoLibrary = vm.Library{"equal": cryptoEqual, "hmac": cryptoHMAC, "sha256": cryptoSHA256}

var hashes = map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}

// cryptoSHA256 is crypto.sha256(text [, raw]).
func cryptoSHA256(s *vm.State) int { return returnDigest(s, sha256.New(), 1) }

// cryptoHMAC is crypto.hmac(algorithm, key, text [, raw]).
func cryptoHMAC(s *vm.State) int {
	newHash := hashes[strings.ToLower(s.CheckString(1))]
	if newHash == nil {
		s.ArgError(1, "must be sha1, sha256 or sha512")
	}
	key := s.CheckString(2)
	s.Tick(len(key) / hashedBytesPerTick)
	return returnDigest(s, hmac.New(newHash, vm.Bytes(key)), 3)
}

const hashedBytesPerTick = 32

// returnDigest hashes argument n. The result is in hexadecimal unless the next argument is true.
func returnDigest(s *vm.State, h hash.Hash, n int) int {
	const bytesBetweenPolls = 64 << 10
	for part := range slices.Chunk(vm.Bytes(s.CheckString(n)), bytesBetweenPolls) {
		s.Tick(len(part) / hashedBytesPerTick)
		h.Write(part)
	}
	if optBool(s, n+1) {
		return s.Return(s.CopyString(h.Sum(nil)))
	}
	return s.Return(s.String(hex.EncodeToString(h.Sum(nil))))
}

// cryptoEqual compares two strings in a time that does not tell where they differ.
func cryptoEqual(s *vm.State) int {
	a, b := s.CheckString(1), s.CheckString(2)
	s.Tick(len(a) / hashedBytesPerTick)
	return s.Return(vm.Bool(hmac.Equal(vm.Bytes(a), vm.Bytes(b))))
}

// optBool returns argument n, which must be a boolean or nil.
func optBool(s *vm.State, n int) bool {
	if v := s.Arg(n); !vm.IsNil(v) && !vm.Is[vm.Bool](v) {
		s.TypeError(n, "boolean")
	}
	return vm.Truthy(s.Arg(n))
}
