package vault

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bridge/internal/system/program"
	"bridge/internal/text/textfile"
)

const scriptWait = 30 * time.Second

// password returns the password for a vault ID. As in Ansible, only a script
// called NAME-client is told the ID, so only it can have several passwords.
func (k *Key) password(label string) (string, error) {
	var args []string
	if strings.HasSuffix(strings.TrimSuffix(k.file, filepath.Ext(k.file)), "-client") {
		args = []string{"--vault-id", label}
	} else {
		label = defaultLabel
	}
	return k.passwords.Get(label, func() (string, error) { return readPassword(k.file, args) })
}

func readPassword(file string, args []string) (string, error) {
	if file == "" {
		return "", errors.New("it is encrypted with ansible-vault, and there is no password for it; set secrets.vault_password_file in bridge.yaml")
	}
	info, err := os.Stat(file)
	if err != nil {
		return "", fmt.Errorf("%w; correct secrets.vault_password_file", err)
	}
	var password string
	if info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		password, err = runScript(file, args)
	} else {
		password, err = readFile(file)
	}
	if err == nil && password == "" {
		return "", fmt.Errorf("%s gives an empty password; correct it, or secrets.vault_password_file", file)
	}
	return password, err
}

// readFile reads a password from a file. It keeps a byte order mark, since Ansible takes that as
// part of the password.
func readFile(file string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%w; correct secrets.vault_password_file", err)
	}
	return strings.Trim(string(text), " \t\r\n\v\f"), nil
}

// runScript asks a script for the password. No error holds anything that the script printed.
func runScript(file string, args []string) (string, error) {
	out, err := program.Command{
		Args: append([]string{file}, args...), Timeout: scriptWait, Secret: true,
		Terminal: program.Foreground, MayLeaveDaemon: true, // it may ask for a passphrase, and start an agent
	}.Output(context.Background())
	pos := textfile.Pos{File: file}
	switch {
	case errors.Is(err, program.ErrTimeout):
		return "", pos.Errorf("this script gave no vault password within %s; make it answer without a prompt", scriptWait)
	case err != nil:
		return "", pos.Errorf("it is executable, so it was run for the vault password, and failed: %w; run it to see why, or chmod -x it if it holds the password itself", err)
	}
	return strings.Trim(string(out), "\r\n"), nil
}
