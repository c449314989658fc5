package clouds

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"bridge/internal/openstack/pages"
)

// all returns every page of the collection at a service's path.
func all[T any](ctx context.Context, client *gophercloud.ServiceClient, path string, query url.Values) ([]T, error) {
	name, _, _ := strings.Cut(path, "/")
	return pages.All[T](name, query, func(page int, query url.Values, reply any) error {
		_, err := client.Get(ctx, strings.TrimSuffix(client.ServiceURL(path)+"?"+query.Encode(), "?"), reply, nil)
		if page > 1 && refused(err) { // callers must not take this for a call that the cloud lacks
			return fmt.Errorf("page %d of the %s answered %d", page, name, status(err))
		}
		return err
	})
}
