package main

import (
	"os"
	"runtime/debug"
)

// saveMemory makes a run on a large fleet collect its garbage sooner. Such a heap is mostly
// the inventory and the results, which stay to the end, and Go would let garbage double it.
func saveMemory(hosts int) {
	const largeFleet, percent = 2000, 20
	if hosts > largeFleet && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
