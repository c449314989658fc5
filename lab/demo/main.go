// Command demo starts a throwaway fleet and a stand-in cloud, and runs the real
// bridge against them, or opens a shell in which to do so by hand.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"bridge/lab"
	"bridge/lab/cloud"
)

// site holds the files that all engines share, and a folder for each engine.
//
//go:embed all:site
var site embed.FS

// roleFile is where each engine's site says what the database server is for.
var roleFile = map[string]string{"puppet": "puppet/data/nodes/db01.lab.test.yaml", "salt": "pillar/db.sls"}

var tour = []string{
	"bridge expand-groups",
	"bridge hosts --all web",
	"cat emergency",
	"bridge run-all",
	"bridge run-all --changed",
	"sed -i 's/database server/primary database/' ROLEFILE",
	"bridge plan --offline",
	"bridge plan --diff",
	"bridge run-all --changed",
	"bridge exec 'web:db' -- cat /etc/motd",
	"cat lockout.yaml",
	"! bridge run lockout.yaml",
	"! bridge status --check",
	"sed -i 's/ >/ >>/' lockout.yaml",
	"bridge run lockout.yaml",
}

func main() {
	engine := flag.String("engine", "puppet", "puppet or salt")
	shell := flag.Bool("shell", false, "open a shell instead of giving the tour")
	bin := flag.String("bin", "bin", "the folder that holds bridge")
	flag.Parse()
	if err := run(*engine, *bin, *shell); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(engine, bin string, shell bool) error {
	if err := lab.Enter(); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // it is for bridge or the shell
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM)
	defer stop()
	bin, err := filepath.Abs(bin)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("/tmp", "bridge-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fleet, err := lab.Up(filepath.Join(dir, "lab"), 0, "web01.lab.test", "web02.lab.test", "web03.lab.test", "db01.lab.test", "old01.lab.test")
	if err != nil {
		return err
	}
	defer fleet.Down()
	stand := cloud.Start("east", "west")
	defer stand.Close()
	for i, h := range fleet.Hosts() {
		stand.Add(cloud.Server{Name: h.Name, Address: h.Address, Region: []string{"east", "west"}[i/3]})
	}
	if err := writeSite(dir, engine, stand); err != nil {
		return err
	}

	env := append(os.Environ(), "BRIDGE_CONFIG="+dir+"/bridge.yaml", "PATH="+bin+":"+lab.Tools+"/salt/bin:"+os.Getenv("PATH"), "PS1=lab:\\w# ")
	command := func(args ...string) error {
		cmd := exec.CommandContext(ctx, "bash", args...)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, env, os.Stdin, os.Stdout, os.Stderr
		return cmd.Run()
	}
	fmt.Println("# Five hosts with real sshd are up, as the servers of a stand-in cloud.")
	if shell {
		fmt.Println("# Try bridge run-all, or edit the site in this folder. Leaving the shell removes it all.")
		_ = command("--norc", "-i") // its status is that of whatever was typed last
		return nil
	}
	for _, line := range tour {
		line = strings.Replace(line, "ROLEFILE", roleFile[engine], 1)
		fmt.Println("\n$", line)
		if err := command("-c", line); err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
	}
	return nil
}

func writeSite(dir, engine string, stand *cloud.Cloud) error {
	if _, err := fs.Stat(site, "site/"+engine+"/bridge.yaml"); err != nil {
		return fmt.Errorf("no demo for %q; use puppet or salt", engine)
	}
	shared, _ := fs.Sub(site, "site/shared")
	own, _ := fs.Sub(site, "site/"+engine)
	return errors.Join(
		os.CopyFS(dir, shared), os.CopyFS(dir, own), os.Chmod(filepath.Join(dir, "secrets"), 0o700),
		os.WriteFile(filepath.Join(dir, "clouds.yaml"), []byte("clouds:\n"+stand.Entry("lab")), 0o600))
}
