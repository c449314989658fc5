package remote

// UseFolders moves the folders of host.sh, so that it needs no root.
func (c *Client) UseFolders(run, cache string) { c.folders = folders{run, cache} }

// ScriptSize is how many bytes of script a host is sent that lacks it.
func ScriptSize() int { return len(runKept(hostScript().version) + runAndKeep(hostScript().script)) }
