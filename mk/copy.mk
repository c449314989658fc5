# make bench-copy times copy and fetch beside scp. BENCHFLAGS='-megabytes 100' uses a smaller file.

.PHONY: bench-copy

bench-copy: need-root build
	$(SUDO) lab/install puppet
	CGO_ENABLED=0 go build -trimpath -o bin/bench-ssh ./lab/bench/ssh
	$(SUDO) bin/bench-ssh -parts copy $(BENCHFLAGS)
