package notify

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"bridge/internal/record"
	"bridge/inventory"
	"bridge/runner"
)

// WriteMetrics replaces a file for node_exporter's textfile collector. It holds
// times rather than ages, which stay true when runs stop and nothing rewrites it.
func WriteMetrics(file string, o *record.Overview) error {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) func(float64, ...string) {
		vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "bridge", Name: name, Help: help}, labels)
		registry.MustRegister(vec)
		return func(value float64, values ...string) {
			for i, v := range values {
				values[i] = strings.ToValidUTF8(v, "\uFFFD")
			}
			vec.WithLabelValues(values...).Set(value)
		}
	}
	if run := o.LastRun; run != nil {
		gauge("last_run_timestamp_seconds", "When the last whole run-all finished.")(unix(run.Finished))
		gauge("last_run_duration_seconds", "How long the last whole run-all took.")(run.Finished.Sub(run.Started).Seconds())
		gauge("last_run_success", "Whether the last whole run-all ended ok.")(oneIf(run.Status == record.OK && o.Refusal == nil && o.Died == nil))
	}
	refused := gauge("last_run_refused", "Whether the last whole run-all could not start, and why.", "reason")
	if o.Refusal != nil {
		refused(1, o.Refusal.Reason)
	} else {
		refused(0, "")
	}
	gauge("last_run_died", "Whether a whole run-all has been killed since the last one finished.")(oneIf(o.Died != nil))
	gauge("lockout_holds", "How many lock-outs keep a play on hold.")(float64(len(o.Holds)))
	var shrank float64
	for _, shrink := range o.Shrinks {
		shrank = max(shrank, unix(shrink.At))
	}
	gauge("fleet_shrank_timestamp_seconds", "When a source emptied or many hosts left, if within a day; else 0.")(shrank)

	success := gauge("host_last_success_timestamp_seconds", "When all of a host's playbooks last converged; 0 if never.", "host")
	status := gauge("host_status", "A host's present status, as a label.", "host", "status")
	corrected := gauge("host_last_corrective_timestamp_seconds", "When a run last put something back on a host, if one has.", "host")
	corrections := gauge("host_last_corrective_resources", "How many resources a host's last corrective run put back.", "host")
	counts := map[runner.Status]float64{}
	for _, h := range o.Hosts {
		success(unix(h.LastSuccess), h.Host)
		status(1, h.Host, string(h.Status))
		counts[h.Status]++
		if c := h.Corrected; c != nil {
			corrected(unix(c.At), h.Host)
			corrections(float64(c.Count), h.Host)
		}
	}
	hosts := gauge("hosts", "How many hosts have each status.", "status")
	for _, s := range record.Statuses {
		hosts(counts[s], string(s))
	}

	fresh := gauge("region_fresh", "Whether a region answered when it was last asked.", "cloud", "region")
	listed := gauge("region_listed_timestamp_seconds", "When a region last answered; 0 if that is not known.", "cloud", "region")
	for _, r := range o.Regions {
		fresh(oneIf(r.State == inventory.RegionFresh), r.Cloud, r.Region)
		listed(unix(r.Listed), r.Cloud, r.Region)
	}
	gauge("restless_resources", "How many resources change on every run.")(float64(len(o.Restless)))
	gauge("corrective_resources", "How many resources bridge status names as put back within a day.")(float64(len(o.Corrective)))
	return prometheus.WriteToTextfile(file, registry)
}

func unix(t time.Time) float64 { return float64(max(0, t.Unix())) }

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
