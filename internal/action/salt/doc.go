// Package salt has the engines of salt and orchestrate plays, and of bridge call. They
// run salt-call on each host without a master, and do the master's work on the bastion.
//
// An Action, in action.go, takes one host through its turn. The rest is in the packages
// below, each of which imports only those that are listed after it:
//
//   - orchestration plans and runs the steps of an orchestrate play.
//   - mine answers what hosts and runners ask about other hosts.
//   - pillar makes each host's pillar, and keeps a host from choosing its own.
//   - host runs salt-call on a host, and judges what comes back.
//   - trees holds a generation's state tree, pillar tree and master's config.
//   - target matches Salt's targets.
//   - renderer runs Salt's own code on the bastion.
//   - master interprets the master's config.
//   - pydata holds values as Python has them.
//
// The folder pytests has the unit tests of the Python in host and renderer.
package salt
