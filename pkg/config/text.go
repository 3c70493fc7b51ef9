package config

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var toNewlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text returns a file as UTF-8 with plain newlines. The file is UTF-8, unless a byte-order
// mark says that it is UTF-16. A byte that has no meaning in that encoding becomes U+FFFD.
func Text(data []byte) []byte {
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	text, _, _ := transform.Bytes(decoder, data) // these decoders replace bad bytes, and never fail
	return []byte(toNewlines.Replace(string(text)))
}
