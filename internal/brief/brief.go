// Package brief keeps a list short enough for a message.
package brief

import (
	"fmt"
	"strings"
)

// Join joins at most limit items, and counts the rest.
func Join(items []string, separator string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s (and %d more)", strings.Join(items[:limit], separator), len(items)-limit)
}
