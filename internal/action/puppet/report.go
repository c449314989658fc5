package puppet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/yaml11"
	"bridge/runner"
)

var (
	onNode = regexp.MustCompile(` on node \S+$`)
	// aboutSkipping matches the warnings that only follow from a failure.
	aboutSkipping = regexp.MustCompile(`: Skipping (because|resources in class)`)
	isLevel       = map[string]bool{"Error": true, "Notice": true, "Info": true, "Debug": true}
)

// output keeps Puppet's first error and its warnings. The compiler's messages are
// only in the output, and not in the report.
type output struct {
	firstError, last string
	warnings         []string
	unfinished       *string // the message that the next line may continue
}

// Write takes whole lines, as a session writes them.
func (o *output) Write(data []byte) (int, error) {
	for line := range strings.Lines(string(data)) {
		o.read(strings.TrimSpace(line))
	}
	return len(data), nil
}

func (o *output) read(line string) {
	const maxWarnings = 100
	previous := o.unfinished
	o.last, o.unfinished = cmp.Or(line, o.last), nil
	level, message, _ := strings.Cut(line, ": ")
	switch {
	// Puppet goes on without a fact that failed, so Facter's errors are never why a run failed.
	case level == "Warning", level == "Error" && strings.HasPrefix(message, "Facter: "):
		if len(o.warnings) < maxWarnings && !aboutSkipping.MatchString(message) {
			o.warnings = append(o.warnings, message)
			o.unfinished = &o.warnings[len(o.warnings)-1]
		}
	case level == "Error" && o.firstError == "":
		o.firstError, o.unfinished = onNode.ReplaceAllString(message, ""), &o.firstError
	case previous != nil && !isLevel[level] && (strings.Contains(line, "(file: ") || strings.HasPrefix(line, "when looking up ")):
		*previous = withoutCiphertext(*previous + " " + onNode.ReplaceAllString(line, ""))
	}
}

// failure says why a job went wrong.
func (o *output) failure(exit remote.Exit) string {
	if exit.Code == 127 && len(exit.Report) == 0 {
		return "puppet is not installed on the host; install puppet-agent or openvox-agent"
	}
	return cmp.Or(o.firstError, strings.TrimSuffix(fmt.Sprintf("puppet exited %d: %s", exit.Code, o.last), ": "))
}

// result judges a node's apply, and adds what only the bastion knows: the revision,
// the tags, why it was a dry run, and the bastion's paths.
func (t *turn) result(exit remote.Exit, hooks hookResult) runner.Result {
	a, n := t.Action, t.node
	result, report := judge(exit, t.said)
	if result.Agent = hooks.Agent; hooks.Refusal != "" {
		result.Status, result.Reason = runner.Failed, hooks.Refusal
	}
	only, skipped := a.tags()
	result.Revision, result.Partial = n.env.snapshot.Revision, len(only)+len(skipped) > 0
	if result.Status.Converged() {
		for _, tag := range unusedTags(report, slices.Concat(only, skipped)) {
			result.Warn("no resource has the tag " + tag)
		}
		switch {
		case a.Noop || report.Get("noop").Value() != true: // either no dry run, or one that was asked for
		case n.noop:
			place := a.flags(n.host, a.variables(n.host), "puppet_noop").placeOf("puppet_noop")
			result.Held, result.Reason = true, "a dry run, since "+place+" sets puppet_noop"
		default:
			result.Held, result.Reason = true, "a dry run, since its puppet.conf sets noop"
		}
	}
	rewrite := a.bastionPaths(n)
	result.Reason = rewrite(result.Reason)
	for i := range result.Resources {
		r := &result.Resources[i]
		r.Message, r.Output = rewrite(r.Message), rewrite(r.Output)
		if n.diff && r.Status != runner.Failed {
			r.Diff = fullDiff(*r, hooks.Values[r.Name])
		}
		change := hooks.Changes[r.Name]
		if !strings.HasSuffix(r.Name, "["+change.Target+"]") {
			r.Target = change.Target
		}
		r.Corrective = change.Corrective && r.Status != runner.Failed && !refreshed(report.Get("resource_statuses").Get(r.Name))
	}
	return result
}

// checksums matches Puppet's message for changed content. Its checksums would let a reader guess content that
// must not be shown.
var checksums = regexp.MustCompile(`\{\w+\}[[:xdigit:]]{32}`)

// fullDiff puts a resource's values ahead of the diff of its content. With neither, it says what happened.
func fullDiff(r runner.Resource, values []action.Value) (diff string) {
	for _, v := range values {
		diff += v.Diff()
	}
	isNew := slices.ContainsFunc(values, func(v action.Value) bool { return v.Name == "ensure" })
	if r.Diff == "" && !isNew && checksums.MatchString(r.Message) {
		return diff + " its content differs, and is not shown\n"
	}
	return cmp.Or(diff+r.Diff, action.DiffLines(" ", r.Message))
}

// refreshed reports whether a resource was restarted or run for another's sake.
func refreshed(status *yaml11.Node) bool {
	return slices.ContainsFunc(status.Get("events").Items, func(event *yaml11.Node) bool { return event.Get("property").Value() == nil })
}

// judge calls an apply a success only if the exit code and this run's own report
// agree. Puppet exits 0 after some failures, and also under --noop when it would
// change something.
func judge(exit remote.Exit, said output) (result runner.Result, report *yaml11.Node) {
	report, err := yaml11.Parse("Puppet's report", exit.Report)
	status := ""
	if err == nil {
		status = report.Get("status").Text
		readResources(report, &result)
	}
	for _, warning := range said.warnings {
		result.Warn(warning)
	}
	switch {
	case err != nil:
		result.Reason = err.Error()
	case status == "" && (exit.Code == 0 || exit.Code == 2):
		result.Reason = fmt.Sprintf("puppet exited %d but wrote no report", exit.Code)
	case exit.Code != 0 && exit.Code != 2, status != "changed" && status != "unchanged", result.Failed > 0:
		result.Reason = cmp.Or(result.Reason, said.failure(exit))
	case status == "changed" || exit.Code == 2:
		result.Status = runner.Changed
	case result.Changed > 0 || report.Get("noop_pending").Value() == true:
		result.Status = runner.WouldChange
	default:
		result.Status = runner.Unchanged
	}
	result.Status = cmp.Or(result.Status, runner.Failed)
	return result, report
}

func readResources(report *yaml11.Node, result *runner.Result) {
	logs := map[string][]*yaml11.Node{} // by the path of the resource or property that wrote them
	for _, entry := range report.Get("logs").Items {
		source := entry.Get("source").Text
		logs[source] = append(logs[source], entry)
	}
	for _, p := range report.Get("resource_statuses").Pairs {
		resource := readResource(p.Key.Text, p.Value)
		var source string
		for _, container := range p.Value.Get("containment_path").Items {
			source += "/" + container.Text
		}
		if resource.Status == runner.Failed {
			// A type that has no provider is logged once, for all of its resources.
			ofType := slices.DeleteFunc(slices.Clone(logs["Puppet"]), func(entry *yaml11.Node) bool {
				return !strings.HasSuffix(entry.Get("message").Text, "provider for "+strings.ToLower(p.Value.Get("resource_type").Text))
			})
			explain(&resource, slices.Concat(logs[source], ofType), logs[source+"/returns"])
		}
		for _, entry := range logs[source+"/content"] {
			if message := entry.Get("message").Text; strings.HasPrefix(message, "\n--- ") {
				resource.Diff = action.SharedDiff(message)
			}
		}
		// Tags and schedules skip resources too, but they log nothing.
		afterFailure := slices.ContainsFunc(logs[source], func(entry *yaml11.Node) bool { return strings.HasPrefix(entry.Get("message").Text, "Skipping because") })
		if resource.Status != "" {
			result.Add(resource)
		} else if afterFailure {
			result.Skip(resource.Name)
		}
	}
}

// explain gives a failed resource the error that it logged, if its events hold
// none, and what its command printed.
func explain(resource *runner.Resource, own, printed []*yaml11.Node) {
	for _, entry := range own {
		if entry.Get("level").Text == "err" {
			resource.Message = cmp.Or(resource.Message, entry.Get("message").Text)
		}
	}
	resource.Message = cmp.Or(resource.Message, "failed; see the log")
	var output []string
	for _, entry := range printed {
		if message := entry.Get("message").Text; message != resource.Message {
			output = append(output, message)
		}
	}
	resource.Output = strings.Join(output, "\n")
}

// readResource returns what happened to a resource. Its Status is empty if nothing did.
func readResource(name string, n *yaml11.Node) runner.Resource {
	resource := runner.Resource{Name: name}
	var changes []string // one for each property
	for _, event := range n.Get("events").Items {
		message := event.Get("message").Text
		switch event.Get("status").Text {
		case "failure":
			return runner.Resource{Name: name, Status: runner.Failed, Message: message}
		case "success":
			resource.Status, changes = runner.Changed, append(changes, message)
		case "noop":
			resource.Status, changes = cmp.Or(resource.Status, runner.WouldChange), append(changes, message)
		}
	}
	resource.Message = strings.Join(changes, "; ")
	if n.Get("failed").Value() == true || n.Get("failed_to_restart").Value() == true {
		return runner.Resource{Name: name, Status: runner.Failed}
	}
	return resource
}

// unusedTags returns those of some tags that no resource of a report has, which are likely misspelt.
func unusedTags(report *yaml11.Node, tags []string) []string {
	for _, p := range report.Get("resource_statuses").Pairs {
		for _, had := range p.Value.Get("tags").Items {
			tags = slices.DeleteFunc(tags, func(tag string) bool { return strings.EqualFold(tag, had.Text) })
		}
	}
	return tags
}
