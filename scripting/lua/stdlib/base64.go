package stdlib

import (
	"encoding/base64"
	"strings"

	"moonbase/scripting/lua/vm"
)

var base64Library = vm.Library{
	"encode":     base64Encoder(base64.StdEncoding),
	"encode_url": base64Encoder(base64.RawURLEncoding),
	"decode":     base64Decoder(base64.RawStdEncoding),
	"decode_url": base64Decoder(base64.RawURLEncoding),
}

func base64Encoder(encoding *base64.Encoding) vm.Func {
	return func(s *vm.State) int {
		data := s.CheckString(1)
		s.Charge(encoding.EncodedLen(len(data)))
		return s.Return(s.String(vm.View(encoding.AppendEncode(nil, vm.Bytes(data)))))
	}
}

// base64Decoder takes an encoding without padding, and lets the text have it or not.
func base64Decoder(encoding *base64.Encoding) vm.Func {
	return func(s *vm.State) int {
		text := strings.TrimRight(s.CheckString(1), "=\r\n")
		s.Charge(encoding.DecodedLen(len(text)))
		data, err := encoding.AppendDecode(nil, vm.Bytes(text))
		if err != nil {
			s.ArgError(1, err.Error())
		}
		return s.Return(s.String(vm.View(data)))
	}
}
