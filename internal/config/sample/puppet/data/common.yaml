site_owner: bridge
