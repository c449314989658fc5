//go:build openstack

package openstack

import "testing"

func TestADeletionNeverGuessesTheDomain(t *testing.T) {
	s := newSite(t)
	t.Cleanup(func() {
		sdk(t, nil, `admin.identity.delete_domain(admin.identity.update_domain(admin.identity.find_domain('customer'), is_enabled=False))`)
	})
	sdk(t, nil, `
i = admin.identity
project = i.create_project(name='dom-test', domain_id=i.create_domain(name='customer').id)
i.assign_project_role_to_user(project, i.find_user('demo'), i.find_role('member'))`)
	layout := func(lists string) string { return "clouds: [{name: admin, " + lists + "}]" }
	const grant = "user_roles: [{role: member, user: demo, project: dom-test, state: absent}]"

	_, done := s.launchClouds(2, layout("projects: [{name: dom-test, state: absent}], "+grant))
	equal(t, done, []string{"admin: user role member for demo in dom-test: failed", "admin: project dom-test: failed"})
	contains(t, s.read("logs/latest/run.log"), "and is not deleted; add that domain", "nothing is revoked")
	_, done = s.launchClouds(0, layout("projects: [{name: dom-test, domain: default, state: absent}], "+grant))
	equal(t, done, nil)
	_, done = s.launchClouds(0, layout("projects: [{name: dom-test, domain: customer, state: absent}], "+grant))
	equal(t, done, []string{"admin: user role member for demo in dom-test: changed", "admin: project dom-test in customer: changed"})
}

func TestLaunchNodeFindsAnUnlistedImage(t *testing.T) {
	s := launchSite(t)
	var ids []string
	t.Cleanup(func() {
		for _, id := range ids {
			sdk(t, nil, "admin.image.delete_image('"+id+"')")
		}
	})
	sdk(t, &ids, `
make = lambda **more: admin.image.post('/images', json=dict(name='unlisted', disk_format='raw', container_format='bare', **more)).json()['id']
print(json.dumps([make(visibility='community'), make(visibility='public', os_hidden=True)]))`)
	for _, id := range ids { // neither has data, so the launch ends once the image is found
		_, said := s.bridge(1, nodeArgs("new.example.org", "--image", id)...)
		contains(t, said, "the image "+id+" is queued")
	}
}
