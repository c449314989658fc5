package simulated

import "fmt"

// Facts returns about 7 kB of facts, which is what Facter gives.
func Facts() map[string]any {
	values := map[string]any{}
	for i := range 60 {
		values[fmt.Sprint("flat_fact_", i)] = "a value of ordinary length"
		values[fmt.Sprint("structured_", i/3)] = map[string]any{"bytes": 1 << 30, "options": []string{"rw", "nosuid", "relatime"}, "inner": map[string]string{
			"address": "192.0.2.1", "netmask": "255.255.255.0", "device": "/dev/mapper/system-root", "capacity": "41.27%", "filesystem": "ext4",
		}}
	}
	return values
}
