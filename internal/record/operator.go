package record

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// noLogin is the kernel's login ID of a process that no login began, such as a timer's.
const noLogin = "4294967295"

// Operator returns the name of whoever started bridge, through sudo, su or neither.
func Operator() string {
	if name := os.Getenv("SUDO_USER"); name != "" {
		return name
	}
	uid := strconv.Itoa(os.Getuid())
	if login, err := os.ReadFile("/proc/self/loginuid"); err == nil && uid == "0" && string(login) != noLogin {
		uid = strings.TrimSpace(string(login))
	}
	if u, err := user.LookupId(uid); err == nil {
		return u.Username
	}
	return fmt.Sprint("uid ", uid)
}
