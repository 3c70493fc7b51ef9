package config

import (
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEncodingsAndLineEndsChangeNothing(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	expectSameAsClean(t, map[string]string{
		"byte-order mark": "\uFEFF" + clean,
		"UTF-16":          utf16,
		"CRLF":            "// it's # [[\r\n" + cleanWith(", ", ", /* \" # */\r\n"),
		"CR alone":        "// old\r" + clean,
		"Latin-1 comment": "// caf\xe9\n" + clean,
	})
}
