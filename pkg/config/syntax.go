package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// MaxBytes limits the size of a config.
const MaxBytes = 1 << 20

const (
	maxDepth = 32
	maxPools = 256
)

var (
	yamlStart    = regexp.MustCompile(`\A(\s*#.*\n)*\s*(---|- |[\w.-]+:\s|\{\s*(apiVersion|kind):)`)
	manifestKind = regexp.MustCompile(`(?m)(^|[\s{,])["']?kind["']?\s*:`)
)

const manifestAdvice = `this is a Kubernetes manifest: check it with "validate --manifest", and give the plugin only the JSON under its key config.json`

// IsManifest reports whether a file that is no config seems to hold Kubernetes objects.
func IsManifest(data []byte) bool { return manifestKind.Match(Text(data)) }

// syntax returns the file's tree, or reports why it has none.
func (r *report) syntax() (hujson.Value, bool) {
	switch {
	case len(bytes.TrimSpace(r.text)) == 0:
		r.fault(0, `the file is empty: to offer nothing, write {"configList": []}`)
	case yamlStart.Match(r.text) && manifestKind.Match(r.text):
		r.fault(0, manifestAdvice)
	case yamlStart.Match(r.text):
		r.fault(0, `this is YAML: write JSON, as {"configList": [...]}`)
	case r.screen():
		// hujson wants a newline after a last line comment.
		root, err := hujson.Parse(append(r.text, '\n'))
		if err == nil {
			return root, true
		}
		r.syntaxFault(err)
	}
	return hujson.Value{}, false
}

// screen limits the depth before hujson, which recurses. It
// also reports and blanks # comments, so that later faults are found too.
func (r *report) screen() bool {
	depth := 0
	for i := 0; i < len(r.text); {
		token := r.text[i : i+tokenLength(r.text[i:])]
		switch token[0] {
		case '#':
			r.fault(i, "JSON has no # comments: write // instead")
			copy(token, bytes.Repeat([]byte(" "), len(token)))
		case '"':
			if at := bytes.IndexRune(token, utf8.RuneError); at >= 0 { // in a comment it does no harm
				r.fault(i+at, "this character is not UTF-8, as when a file is saved as Windows-1252: save the file as UTF-8")
			}
		case '}', ']':
			depth--
		case '{', '[':
			if depth++; depth > maxDepth {
				r.fault(i, fmt.Sprintf("nested deeper than the limit of %d levels: a config needs 5", maxDepth))
				return false
			}
		}
		i += len(token)
	}
	return true
}

// tokenLength returns the length of the string or comment that text starts with, or else 1.
func tokenLength(text []byte) int {
	switch {
	case text[0] == '#' || bytes.HasPrefix(text, []byte("//")):
		line, _, _ := bytes.Cut(text, []byte("\n"))
		return len(line)
	case bytes.HasPrefix(text, []byte("/*")):
		comment, _, _ := bytes.Cut(text[2:], []byte("*/"))
		return min(len(comment)+len("/**/"), len(text))
	case text[0] == '"':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"', '\n':
				return i + 1
			}
		}
		return len(text)
	}
	return 1
}

// syntaxFault rewords hujson's error, which has its position only in its text.
func (r *report) syntaxFault(err error) {
	var line, column, offset int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	for text := range bytes.Lines(r.text) {
		if line--; line <= 0 {
			break
		}
		offset += len(text)
	}
	offset = min(max(offset+column-1, 0), len(r.text))
	r.fault(offset, syntaxAdvice(r.text[offset:], errors.Unwrap(err)))
}

func syntaxAdvice(rest []byte, err error) string {
	next, _ := utf8.DecodeRune(rest)
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	found := wording.Quote(string(bytes.TrimSpace(line)))
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case says("unexpected EOF"):
		return "the file ends too early: close each open quote, comment, [ and {"
	case next != '"' && unicode.Is(unicode.Quotation_Mark, next):
		return fmt.Sprintf(`found the quote %c: write a plain " instead`, next)
	case next > unicode.MaxASCII && unicode.IsSpace(next) || !unicode.IsGraphic(next):
		return fmt.Sprintf("found the invisible character %U: remove it, or type a plain space, and save the file as UTF-8", next)
	case says("after top-level value"):
		return fmt.Sprintf("found %s after the closing brace: remove it, or look for a brace that closes too early", found)
	case says("after object name"):
		return fmt.Sprintf("found %s after a key: put a colon there", found)
	case says("after object value") || says("after array value"):
		return fmt.Sprintf("found %s after a value: put a comma before it, or close the [ or { that is open", found)
	case next == '"':
		return fmt.Sprintf(`the text %s is not a valid string: close its quote on the same line, and write \ as \\`, found)
	}
	return fmt.Sprintf("found %s where a key or a value belongs: put text in double quotes, and remove stray commas", found)
}
