package layout

import (
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"

	"bridge/internal/openstack/rest"
)

// transferTimeout bounds one download and upload of an image.
const transferTimeout = 2 * time.Hour

type image struct {
	named
	File string `yaml:"filename"`
	URL  string `yaml:"download_image_url"`
	Dest string `yaml:"download_image_dest"`
}

func (m *image) check(e entry) error {
	err := m.named.check(e)
	if err != nil || m.absent() {
		return err
	}
	u, err := url.Parse(m.URL)
	if m.URL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https") {
		return e.Errorf("download_image_url is not a web address; start it with https://")
	}
	m.File, m.Dest = cmp.Or(m.File, m.Dest), cmp.Or(m.Dest, m.File)
	if err := e.require("filename", m.File != ""); err != nil {
		return err
	}
	for _, path := range []*string{&m.File, &m.Dest} {
		if !filepath.IsAbs(*path) {
			*path = filepath.Join(filepath.Dir(e.File), *path)
		}
	}
	return nil
}

func (m *image) plan(ctx context.Context, s *session) (*change, error) {
	found, err := owned(ctx, rest.Images(s.conn), m.Name)
	switch {
	case err != nil:
		return nil, err
	case m.absent():
		return existence(m, rest.Images(s.conn), found, nil), nil
	case found != nil && found.Status == "active":
		return nil, m.compare(found)
	case found != nil && found.Status != "queued":
		return nil, fmt.Errorf("the cloud has it as %s; wait until it is active, or mark it absent for one run", found.Status)
	}
	_, err = os.Stat(m.File)
	if err != nil && m.URL == "" {
		return nil, fmt.Errorf("%w; correct filename, or add download_image_url", err)
	}
	c := &change{verb: "create", apply: func(ctx context.Context) error { return m.upload(ctx, s, found) }}
	if found != nil { // an earlier upload broke off
		c.verb, c.detail = "update", "data"
	}
	return c, nil
}

// compare checks an image against its file, if that is at hand. A download is
// not compared, since its address often names whichever build is the newest.
func (m *image) compare(found *rest.Image) error {
	if m.URL != "" {
		return nil
	}
	file, err := os.Open(m.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	hash := sha512.New()
	size, err := io.Copy(hash, file)
	if err == nil && (size != found.Size || found.Algorithm == "sha512" && found.Hash != hex.EncodeToString(hash.Sum(nil))) {
		return fixed("the cloud has other data than %s", m.File)
	}
	return err
}

// upload sends an image's data. If target is nil, it creates the image first.
func (m *image) upload(ctx context.Context, s *session, target *rest.Image) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	if m.URL != "" {
		if err := s.Downloads.fetch(ctx, m.URL, m.Dest); err != nil {
			return err
		}
	}
	file, err := os.Open(m.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if target == nil {
		if target, err = rest.Images(s.conn).Create(ctx, rest.Fields{"name": m.Name, "disk_format": diskFormat(file), "container_format": "bare"}); err != nil {
			return err
		}
	}
	client, err := s.conn.Image()
	if err != nil {
		return err
	}
	// The cloud's api_timeout is for calls, and far too short for gigabytes.
	patient := *client
	patient.ProviderClient = &gophercloud.ProviderClient{TokenID: client.Token(), HTTPClient: http.Client{Transport: client.HTTPClient.Transport}}
	return rest.Explain(imagedata.Upload(ctx, &patient, target.ID, file).ExtractErr())
}

// diskFormat goes by content for qcow2, which is often called .img, and else by name.
func diskFormat(file *os.File) string {
	var magic [4]byte
	_, err := file.ReadAt(magic[:], 0)
	if err == nil && string(magic[:]) == "QFI\xfb" {
		return "qcow2"
	}
	if format := strings.TrimPrefix(filepath.Ext(file.Name()), "."); slices.Contains([]string{"iso", "vdi", "vhd", "vhdx", "vmdk"}, format) {
		return format
	}
	return "raw"
}

// Downloads fetches each image once, however many clouds need it. The zero value
// is ready, and it is safe for concurrent use.
type Downloads struct{ byDest sync.Map }

type download struct {
	url string
	get func() error
}

func (d *Downloads) fetch(ctx context.Context, address, dest string) error {
	first, _ := d.byDest.LoadOrStore(dest, download{address, sync.OnceValue(func() error { return get(ctx, address, dest) })})
	if first.(download).url != address {
		return fmt.Errorf("another image is downloaded to %s too; give each its own download_image_dest", dest)
	}
	if err := first.(download).get(); err != nil {
		return fmt.Errorf("the download to %s failed: %w", dest, err)
	}
	return nil
}

// get downloads an address to dest. If the download fails, dest is left as it was.
func get(ctx context.Context, address, dest string) error {
	file, err := renameio.NewPendingFile(dest, renameio.WithTempDir(filepath.Dir(dest)), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing after a success
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the address, which may hold a token
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s; correct download_image_url", reply.Status)
	}
	if _, err := io.Copy(file, reply.Body); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
