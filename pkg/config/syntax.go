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

const maxDepth = 32

var (
	// yamlStart matches a file that, after any # comments, starts as only YAML can.
	yamlStart = regexp.MustCompile(`\A(\s*#.*\n)*\s*(---|- |[\w.-]+:\s|\{\s*(apiVersion|kind):)`)
	// manifestKind matches the key "kind", in YAML or in JSON.
	manifestKind = regexp.MustCompile(`(?m)(^|[\s{,])["']?kind["']?\s*:`)
)

const manifestAdvice = `this is a Kubernetes manifest: check it with "validate --manifest", ` +
	`and give the plugin only the JSON under its key config.json`

// IsManifest reports whether a file that is no config seems to hold Kubernetes objects.
func IsManifest(data []byte) bool { return manifestKind.Match(Text(data)) }

// syntax returns the outermost value of the file, or reports why the file is not JSON.
func (r *report) syntax() (root field, ok bool) {
	if advice := otherFormatAdvice(r.text); advice != "" {
		r.fault(0, advice)
		return field{}, false
	}
	isTooDeep := r.scanTokens()
	if isTooDeep {
		return field{}, false
	}
	tree, err := hujson.Parse(append(r.text, '\n')) // hujson needs a newline after a last line comment
	if err != nil {
		offset := offsetOfError(r.text, err)
		r.fault(offset, syntaxAdvice(r.text[offset:], errors.Unwrap(err)))
		return field{}, false
	}
	return field{key: "the file", Value: tree}, true
}

// otherFormatAdvice returns the message for a file that is empty or YAML, and "" for any other file.
func otherFormatAdvice(text []byte) string {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return `the file is empty: to offer nothing, write {"configList": []}`
	case !yamlStart.Match(text):
		return ""
	case manifestKind.Match(text):
		return manifestAdvice
	}
	return `this is YAML: write JSON, as {"configList": [...]}. ` +
		`If these are the chart's values, check the output of "helm template" instead`
}

// scanTokens finds the faults that hujson does not handle well:
//   - Deep nesting, since hujson calls itself for each level.
//   - A # comment. scanTokens overwrites it with spaces, so that hujson can find the faults after it.
//   - A string with bytes that were not UTF-8. In a comment they do no harm.
func (r *report) scanTokens() (isTooDeep bool) {
	depth := 0
	for offset := 0; offset < len(r.text); {
		rest := r.text[offset:]
		token := rest[:tokenLength(rest)]
		switch token[0] {
		case '#':
			r.fault(offset, "JSON has no # comments: write // instead")
			copy(token, bytes.Repeat([]byte(" "), len(token)))
		case '"':
			if i := bytes.IndexRune(token, utf8.RuneError); i >= 0 {
				r.fault(offset+i,
					"this character is not UTF-8, as when a file is saved as Windows-1252: save the file as UTF-8")
			}
		case '}', ']':
			depth--
		case '{', '[':
			depth++
		}
		if depth > maxDepth {
			r.fault(offset, fmt.Sprintf("nested deeper than the limit of %d levels: a config needs 5", maxDepth))
			return true
		}
		offset += len(token)
	}
	return false
}

// tokenLength returns the length of the string or comment that text starts with, or else 1.
func tokenLength(text []byte) int {
	switch {
	case text[0] == '#' || bytes.HasPrefix(text, []byte("//")):
		return len(firstLine(text))
	case bytes.HasPrefix(text, []byte("/*")):
		comment, _, _ := bytes.Cut(text[len("/*"):], []byte("*/"))
		return min(len(comment)+len("/**/"), len(text))
	case text[0] == '"':
		return stringLength(text)
	}
	return 1
}

// stringLength returns the length of the string that text starts with, with its quotes.
// A string without a closing quote ends with its line.
func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++ // the next character is escaped
		case '"', '\n':
			return i + 1
		}
	}
	return len(text)
}

func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return line
}

// offsetOfError returns where hujson has stopped.
// Its error has the position only in its text, with the column in bytes.
func offsetOfError(text []byte, err error) int {
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	lineStart := 0
	for range line - 1 {
		lineStart = min(lineStart+len(firstLine(text[lineStart:]))+1, len(text))
	}
	return min(lineStart+column-1, len(text))
}

// syntaxAdvice turns hujson's error into a message with a fix. rest is the text from the position of the error.
func syntaxAdvice(rest []byte, err error) string {
	next, _ := utf8.DecodeRune(rest)
	isOtherQuote := next != '"' && unicode.Is(unicode.Quotation_Mark, next)
	isOtherSpace := next > unicode.MaxASCII && unicode.IsSpace(next)
	found := wording.Quote(string(bytes.TrimSpace(firstLine(rest))))
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case says("unexpected EOF"):
		return "the file ends too early: close each open quote, comment, [ and {"
	case isOtherQuote:
		return fmt.Sprintf(`found the quote %c: write a plain " instead`, next)
	case isOtherSpace || !unicode.IsGraphic(next):
		return fmt.Sprintf(
			"found the invisible character %U: remove it, or type a plain space, and save the file as UTF-8", next)
	case says("after top-level value"):
		return "found " + found + " after the closing brace: remove it, or look for a brace that closes too early"
	case says("after object name"):
		return "found " + found + " after a key: put a colon there"
	case says("after object value") || says("after array value"):
		return "found " + found + " after a value: put a comma before it, or close the [ or { that is open"
	case next == '"':
		return "the text " + found + ` is not a valid string: close its quote on the same line, and write \ as \\`
	}
	return "found " + found + " where a key or a value belongs: put text in double quotes, and remove stray commas"
}
