# make bench-shared measures what shared data costs as the fleet grows. BENCHFLAGS='-hosts 500' makes a quick run.
.PHONY: bench-shared

bench: bench-shared

bench-shared: need-root build
	$(SUDO) lab/install test
	go build -trimpath -o bin/bench-shared ./lab/bench/shared
	$(SUDO) bin/bench-shared $(BENCHFLAGS)
