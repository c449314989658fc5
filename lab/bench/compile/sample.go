package main

import (
	"slices"
	"time"
)

// These are intervals at which to read memory.
const (
	often = 100 * time.Millisecond // less than one compile
	never = 24 * time.Hour
)

// A sample is what a group spent during one run.
type sample struct {
	wall, cpu float64 // seconds
	memory    float64 // MB at the peak
}

// measure reads a group's memory at an interval while a function runs. A reading walks
// the page tables of every process, so it takes CPU time from them, though none of theirs.
func (g group) measure(interval time.Duration, run func()) sample {
	stop, peak := make(chan struct{}), make(chan float64, 1)
	go func() {
		for most := 0.0; ; {
			select {
			case <-stop:
				peak <- most
				return
			case <-time.After(interval):
				most = max(most, g.memory())
			}
		}
	}()
	start, before := time.Now(), g.cpu()
	func() {
		defer close(stop)
		run()
	}()
	return sample{time.Since(start).Seconds(), g.cpu() - before, <-peak}
}

// alternate runs the tools in turn for each round, and returns the median of each one's figures.
func alternate(rounds int, tools ...func() sample) (medians []sample) {
	samples := make([][]sample, len(tools))
	for range rounds {
		for i, run := range tools {
			samples[i] = append(samples[i], run())
		}
	}
	for _, runs := range samples {
		var wall, cpu, memory []float64
		for _, s := range runs {
			wall, cpu, memory = append(wall, s.wall), append(cpu, s.cpu), append(memory, s.memory)
		}
		medians = append(medians, sample{median(wall), median(cpu), median(memory)})
	}
	return medians
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
