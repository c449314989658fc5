// Command floor is the least that any SSH tool can do: it logs in to each host
// at once, and runs one command.
//
//	floor KEY KNOWN_HOSTS COMMAND ADDRESS...
package main

import (
	"log"
	"os"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	config := &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: []string{ssh.KeyExchangeCurve25519}}, // as bridge chooses with the lab's sshd
		User:              "root",
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(must(ssh.ParsePrivateKey(must(os.ReadFile(os.Args[1])))))},
		HostKeyCallback:   must(knownhosts.New(os.Args[2])),
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	}
	var hosts sync.WaitGroup
	for _, address := range os.Args[4:] {
		hosts.Go(func() {
			client := must(ssh.Dial("tcp", address+":22", config))
			defer client.Close()
			must(must(client.NewSession()).CombinedOutput(os.Args[3]))
		})
	}
	hosts.Wait()
}
