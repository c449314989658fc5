package clouds

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// all returns every page of a collection, or an error. A reply that lacks the
// collection is an error, not an empty list.
//
// Only the query of a link to the next page is followed: a service behind a
// proxy often has the wrong idea of its own address, and the token must not go there.
func all[T any](ctx context.Context, client *gophercloud.ServiceClient, path, query string) ([]T, error) {
	name, _, _ := strings.Cut(path, "/")
	var items []T
	for seen := map[string]bool{}; !seen[query]; {
		seen[query] = true
		var reply map[string]json.RawMessage
		if _, err := client.Get(ctx, strings.TrimSuffix(client.ServiceURL(path)+"?"+query, "?"), &reply, nil); err != nil {
			if len(seen) > 1 && refused(err) { // too late to pass for a call that the cloud lacks
				return nil, fmt.Errorf("page %d of the %s answered %d", len(seen), name, status(err))
			}
			return nil, err
		}
		var page []T
		if err := json.Unmarshal(reply[name], &page); err != nil || page == nil {
			return nil, fmt.Errorf("page %d from %s is not a list of %s", len(seen), client.ServiceURL(path), name)
		}
		items = append(items, page...)
		next, err := nextPage(reply, name)
		if err != nil {
			return nil, fmt.Errorf("page %d of the %s has a broken link to the next: %w", len(seen), name, err)
		} else if next == nil {
			return items, nil
		}
		query = next.RawQuery
	}
	return nil, fmt.Errorf("the pages of %s go round in a circle", name)
}

// nextPage reads Nova's and Neutron's NAME_links, or Glance's next.
func nextPage(reply map[string]json.RawMessage, name string) (*url.URL, error) {
	var next string
	var links []struct{ Rel, Href string }
	for key, into := range map[string]any{"next": &next, name + "_links": &links} {
		if text := reply[key]; text != nil {
			if err := json.Unmarshal(text, into); err != nil {
				return nil, err
			}
		}
	}
	for _, link := range links {
		if link.Rel == "next" {
			next = link.Href
		}
	}
	if next == "" {
		return nil, nil
	}
	return url.Parse(next)
}
