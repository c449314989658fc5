package action

import "regexp"

var diffHeader = regexp.MustCompile(`\A\s*--- .*\n\+\+\+ .*\n`)

// SharedDiff returns a unified diff without its header, whose temporary names
// and times differ from host to host.
func SharedDiff(diff string) string { return diffHeader.ReplaceAllString(diff, "") }
