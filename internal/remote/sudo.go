package remote

// throughSudo returns a script that runs a program as root, with the script's
// input. sudo may log its own input, so the input goes around it, through a named
// pipe that is removed as soon as both ends are open.
//
// The script is one line, and has no single quote, so that any login shell can pass
// it to sh in single quotes (csh also needs the space after $!). The program must
// have no quotes or $.
func throughSudo(program string) string {
	return `d=$(mktemp -d /dev/shm/bridge.XXXXXX 2>/dev/null || mktemp -d /tmp/bridge.XXXXXX) && mkfifo $d/in || exit; ` +
		`exec 3<&0; { rm -r $d; exec cat; } <&3 2>/dev/null >$d/in & ` +
		`sudo -n -H sh -c "exec <$d/in; ${SSH_CONNECTION:+export SSH_CONNECTION=\"$SSH_CONNECTION\";} exec ` + program + `" </dev/null 3<&-; status=$?; ` +
		`exec 2>/dev/null; [ -e $d ] && kill $! && rm -r $d; exit $status`
}
