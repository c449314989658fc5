package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"unicode/utf8"

	"bridge/lab"
)

// out is the folder in which a case leaves its results.
const out = "/etc/out"

// An outcome is how a host ended.
type outcome struct {
	host    string
	failure string // why it failed, if it did
	files   []member
}

// outcomeOf reads the files of a host, unless it has failed.
func outcomeOf(h *lab.Host, failure string) (outcome, error) {
	o := outcome{host: h.Name, failure: failure}
	if failure != "" {
		return o, nil
	}
	root := os.DirFS(h.Path(out))
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(root, name)
		if !utf8.Valid(text) {
			return fmt.Errorf("%s: %s/%s is not UTF-8, which is all that a case can hold", h.Name, out, name)
		}
		o.files = append(o.files, member{path.Join(out, name), quote(string(text))})
		return err
	})
	return o, err
}

// expectation returns the value of a case's expect.
func expectation(outcomes []outcome) string {
	var hosts []member
	for _, o := range outcomes {
		value := object(o.files)
		if o.failure != "" {
			value = quote("fails")
		}
		hosts = append(hosts, member{o.host, value})
	}
	return object(hosts)
}
