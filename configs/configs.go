// Package configs holds the default config, beside the examples and the JSON Schema.
package configs

import _ "embed"

// Default serves when no config file is named and none is at the default path.
//
//go:embed default.json
var Default string
