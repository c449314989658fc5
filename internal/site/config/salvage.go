package config

import (
	"regexp"

	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// topLevelBlock matches a line that starts with a key, and the lines that belong to it.
var topLevelBlock = regexp.MustCompile(`(?m)^\w.*(?:\n(?:\W.*|$))*`)

// Salvage returns state_dir, log_dir and notify.prometheus from a file that Load refuses, so
// that monitoring can be told. The defaults belong to the site of DefaultFile. So for any
// other file it returns nil, unless state_dir or notify.prometheus can still be read.
func Salvage(file string) *Config {
	c, err := defaults(file)
	if err != nil {
		return nil
	}
	text, err := textfile.Read(c.File)
	if err != nil {
		return nil
	}
	parts := [][]byte{text}
	if _, err := yaml11.Parse(c.File, text); err != nil {
		parts = topLevelBlock.FindAll(text, -1)
	}
	known := c.File == DefaultFile
	for _, part := range parts {
		root, err := yaml11.Parse(c.File, part)
		if err != nil {
			continue
		}
		for path, value := range map[*string]*yaml11.Node{
			&c.StateDir: root.Get("state_dir"), &c.LogDir: root.Get("log_dir"), &c.Notify.Prometheus: root.Get("notify", "prometheus"),
		} {
			if value.Kind == yaml11.Scalar && value.Text != "" {
				*path, known = c.Abs(value.Text), known || path != &c.LogDir
			}
		}
	}
	if !known {
		return nil
	}
	return c
}
