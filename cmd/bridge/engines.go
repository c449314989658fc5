package main

import (
	"bridge/internal/action"
	"bridge/internal/action/certificate"
	"bridge/internal/action/files"
	"bridge/internal/action/puppet"
	"bridge/internal/action/run"
	"bridge/internal/action/salt"
)

// engines is the one list of what carries out each kind of play.
var engines = action.Engines{
	"certificate": certificate.Engine{},
	"files":       files.Engine{},
	"orchestrate": salt.OrchestrateEngine{},
	"puppet":      puppet.Engine{},
	"run":         run.Engine{},
	"salt":        salt.Engine{},
}
