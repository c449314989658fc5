//go:build lab

package e2e

import (
	"os/exec"
	"regexp"
	"testing"
)

// TestRuby runs the unit tests in lab/ruby, all in one process so that Puppet loads once.
func TestRuby(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "ruby", "-e", `Dir["../ruby/*_test.rb"].each { |file| require file }`).CombinedOutput()
	if err != nil || !regexp.MustCompile(`(?m)^[1-9]\d* runs, .* 0 failures, 0 errors`).Match(out) {
		t.Errorf("%v\n%s", err, out)
	}
}
