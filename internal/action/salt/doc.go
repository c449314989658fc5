// Package salt is the engine that runs salt-call without a master. It also does
// the master's other work on the bastion.
//
//   - engine.go and salt.go take a host through a salt play. call.go builds the
//     job, which runs the Python under host/. report.go judges the result.
//   - pillar.go makes each host's pillar. grains.go, environment.go and
//     host_config.go keep a host from choosing that pillar itself.
//   - The mine_ files answer mine.get from the reports in minion_cache.go, which
//     host_notes.go keeps up to date.
//   - orchestrate.go is the engine of orchestrate plays. The formulas files order
//     formulas' roles, and the orchestration_ files run a site's own steps.
//   - adhoc.go and function.go are bridge call, and preview.go is bridge pillar.
package salt
