package host

import (
	"path/filepath"
	"regexp"
	"strings"

	"bridge/internal/remote"
)

var (
	cachedFile   = regexp.MustCompile(remote.SecretsDir + `[^/]*/salt/cache/files/[^/]+/`)
	renderingSLS = regexp.MustCompile(`Rendering SLS '([^':]+):([\w.-]+)'`)
)

// BastionPaths rewrites the names of files in a message to those that the
// operator can edit.
func (c Call) BastionPaths(message string) string {
	message = cachedFile.ReplaceAllString(message, "salt://")
	return renderingSLS.ReplaceAllStringFunc(message, func(found string) string {
		parts := renderingSLS.FindStringSubmatch(found)
		name := strings.ReplaceAll(parts[2], ".", "/")
		for _, file := range []string{name + ".sls", name + "/init.sls"} {
			for i, shipped := range c.Code.ShippedRoots(".").Of(parts[1]) {
				if _, err := c.Snapshot.Stat(filepath.Join(shipped, file)); err == nil {
					return "Rendering " + filepath.Join(c.Code.FileRoots.Of(parts[1])[i], file)
				}
			}
		}
		return found
	})
}
