package main

import (
	"bufio"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

// scale runs bridge against simulated hosts: one SSH server in this process,
// on the loopback addresses of the lab's namespace, which answers as an
// up-to-date host would and runs nothing.
func scale(dir string) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer := must(ssh.NewSignerFromKey(private))
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil }}
	config.AddHostKey(signer)
	listener := must(net.Listen("tcp4", ":22"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn, config)
		}
	}()

	results, choosing := map[int]sample{}, map[int]sample{}
	heading("Simulated hosts, 500 forks", "Time", "Bastion CPU a host", "Peak resident", "CPU to choose", "Its peak resident")
	for _, hosts := range []int{1000, 10000} {
		site := filepath.Join(dir, strconv.Itoa(hosts))
		var names []string
		var inventory, known strings.Builder
		for i := range hosts {
			name, address := fmt.Sprintf("sim%05d", i), fmt.Sprintf("127.1.%d.%d", i/250, i%250+1)
			names = append(names, name)
			fmt.Fprintf(&inventory, "%s ansible_host=%s\n", name, address)
			fmt.Fprintf(&known, "%s,%s %s", name, address, ssh.MarshalAuthorizedKey(signer.PublicKey()))
		}
		writeSite(site, names, inventory.String())
		writeCode(site)
		write(site, "lab/known_hosts", known.String())
		write(site, "lab/key", string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, "")))))
		run := func(args ...string) sample {
			return measure(site, nil, append([]string{*bin + "/bridge", "--config", "bridge.yaml", "run-all", "--forks", "500"}, args...)...)
		}
		run("--limit", names[0]) // the snapshot is made once, whatever the size of the fleet
		s := run()
		if !strings.Contains(s.output, fmt.Sprintf(" %d unchanged", hosts)) {
			check(fmt.Errorf("not every host converged:\n%s", s.output[max(0, len(s.output)-2000):]))
		}
		write(site, codeFile(0), "edited")
		c := measure(site, nil, *bin+"/bridge", "--config", "bridge.yaml", "plan", "--list")
		named := strings.Count(c.output, "/f0 changed\n")
		if named != hosts/simulatedRoles || named != strings.Count(c.output, "\n") {
			check(fmt.Errorf("not just the hosts of one role were chosen:\n%.2000s", c.output))
		}
		results[hosts], choosing[hosts] = s, c
		fmt.Printf("| %d | %.1f s | %.1f ms | %.0f MB | %.2f s | %.0f MB |\n", hosts, s.wall, 1000*s.cpu/float64(hosts), s.resident, c.cpu, c.resident)
	}
	heading("bridge, on 10,000 simulated hosts", "Measured", "At most", "Target")
	target("Bastion CPU a host, ms", results[10000].cpu/10, 10)
	target("Peak resident, MB", results[10000].resident, 300)
	target("Time over that of 1,000", results[10000].wall/results[1000].wall, 12)
	target("CPU to choose, s", choosing[10000].cpu, 5)
	target("Peak resident while choosing, MB", choosing[10000].resident, 300)
	target("CPU to choose, over that of 1,000", choosing[10000].cpu/choosing[1000].cpu, 12)
}

const simulatedRoles = 50

// trace returns what a simulated host says that it read: the 50 files of its
// role, and 50 that it only looked for.
func trace(address net.Addr) string {
	role := int(address.(*net.TCPAddr).IP.To4()[3]) % simulatedRoles
	var entries strings.Builder
	for i := range 50 {
		fmt.Fprintf(&entries, "file %s\x00exists %[1]s.local\x00", codeFile(role+i*simulatedRoles))
	}
	return entries.String()
}

func serve(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for request := range channels {
		if channel, requests, err := request.Accept(); err == nil {
			go ssh.DiscardRequests(requests)
			answer(channel, trace(conn.LocalAddr()))
		}
	}
}

var assignments = regexp.MustCompile(`mark='([^']+)'.* size=(\d+)`)

// answer plays the part of internal/remote/host.sh.
func answer(channel ssh.Channel, inputs string) {
	defer channel.Close()
	in := bufio.NewReader(channel)
	line, err := in.ReadString('\n')
	vars := assignments.FindStringSubmatch(line)
	for err == nil && line != "main; exit; }\n" {
		line, err = in.ReadString('\n')
	}
	if err != nil || vars == nil {
		return
	}
	say := func(text string) { _, _ = io.WriteString(channel, strings.ReplaceAll(text, "@", vars[1])) }
	say("@hello\n@ready\n")
	_, _ = in.Discard(must(strconv.Atoi(vars[2])))
	say("@running\nNotice: Applied catalog in 0.01 seconds\n@ended 0\nstatus: unchanged\n@inputs\n" + inputs + "@fetched\n")
	_, _ = in.ReadString('\n')
	say("@removed\n")
}
