package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	classes        = 40
	classesPerNode = 10
	keysPerClass   = 30
)

func nodeName(i int) string { return fmt.Sprintf("node%03d.lab.test", i) }

// writeModel writes a model in which each node lists ten of forty service
// classes, all with one parent. A fifth of the parameters are references, and
// each node overrides some and extends a list.
func writeModel(dir string, nodes int) (err error) {
	write := func(name, text string) {
		path := filepath.Join(dir, name+".yml")
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	write("classes/base", "parameters:\n  _param: {domain: lab.test, address: 127.0.0.1}\n  packages: [base]\n")
	for c := range classes {
		var text strings.Builder
		fmt.Fprintf(&text, "classes: [base]\napplications: [s%d]\nparameters:\n  packages: [s%[1]d]\n  s%[1]d:\n", c)
		for k := range keysPerClass {
			value := fmt.Sprint("value-", k)
			switch k % 10 {
			case 0:
				value = fmt.Sprint(8000 + k)
			case 1:
				value = "${_param:address}"
			case 2:
				value = fmt.Sprintf("https://${_reclass_:name:short}.${_param:domain}:${s%d:k0}/", c)
			}
			fmt.Fprintf(&text, "    k%d: %s\n", k, value)
		}
		write(fmt.Sprint("classes/service/s", c), text.String())
	}
	for n := range nodes {
		text := "classes:\n"
		for c := range classesPerNode {
			text += fmt.Sprintf("- service.s%d\n", (n+3*c)%classes)
		}
		write("nodes/"+nodeName(n), text+fmt.Sprintf("parameters:\n  _param: {address: 10.0.%d.%d}\n  packages: [own]\n  s%d: {k0: %d}\n", n/250, n%250, n%classes, n))
	}
	return err
}
