package puppet

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"bridge/internal/remote"
	"bridge/internal/yaml11"
	"bridge/runner"
)

var (
	environmentPath = regexp.MustCompile(`/run/bridge/jobs/\w+/environments/\w+/`)
	onNode          = regexp.MustCompile(` on node \S+$`)
)

// output keeps the lines of Puppet's output that explain a failure. A compile
// error is nowhere else.
type output struct{ firstError, last string }

func (o *output) read(data []byte) {
	line := strings.TrimSpace(string(data))
	if message, ok := strings.CutPrefix(line, "Error: "); ok && o.firstError == "" {
		o.firstError = onNode.ReplaceAllString(message, "")
	}
	o.last = cmp.Or(line, o.last)
}

// judge needs the exit code and this run's own report to agree before it calls
// anything a success: Puppet exits 0 after some failures, and under --noop
// whatever it would change.
func judge(exit remote.Exit, said output) runner.Result {
	var result runner.Result
	report, err := yaml11.Parse("Puppet's report", exit.Report)
	status := ""
	if err == nil {
		status = report.Get("status").Text
		for _, p := range report.Get("resource_statuses").Pairs {
			if resource := readResource(p.Key.Text, p.Value); resource.Status != "" {
				result.Add(resource)
			}
		}
	}
	switch {
	case exit.Code == 127 && len(exit.Report) == 0:
		result.Reason = "puppet is not installed on the host; install puppet-agent or openvox-agent"
	case err != nil:
		result.Reason = err.Error()
	case status == "" && (exit.Code == 0 || exit.Code == 2):
		result.Reason = fmt.Sprintf("puppet exited %d but wrote no report", exit.Code)
	case exit.Code != 0 && exit.Code != 2, status != "changed" && status != "unchanged", result.Failed > 0:
		result.Reason = cmp.Or(result.Reason, said.firstError, strings.TrimSuffix(fmt.Sprintf("puppet exited %d: %s", exit.Code, said.last), ": "))
	case status == "changed" || exit.Code == 2:
		result.Status = runner.Changed
	case result.Changed > 0 || report.Get("noop_pending").Value() == true:
		result.Status = runner.WouldChange
	default:
		result.Status = runner.Unchanged
	}
	result.Status = cmp.Or(result.Status, runner.Failed)
	return result
}

// readResource gives no Status to a resource that was already right.
func readResource(name string, n *yaml11.Node) runner.Resource {
	resource := runner.Resource{Name: name}
	for _, event := range n.Get("events").Items {
		message := event.Get("message").Text
		switch event.Get("status").Text {
		case "failure":
			return runner.Resource{Name: name, Status: runner.Failed, Message: message}
		case "success":
			resource.Status, resource.Message = runner.Changed, message
		case "noop":
			resource.Status, resource.Message = cmp.Or(resource.Status, runner.WouldChange), cmp.Or(resource.Message, message)
		}
	}
	if n.Get("failed").Value() == true || n.Get("failed_to_restart").Value() == true {
		resource.Status, resource.Message = runner.Failed, "failed; see the log"
	}
	return resource
}
