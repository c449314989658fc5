list:
    - ENC[AES256_GCM,data:U52JOQjSl5jrFA==,iv:Aq44D6r2Hd+jCtXNBezSK+WtlFxVgfAKaaX0xmsYzoU=,tag:CxfXtUn++eQa9/IrDvmuAQ==,type:comment]
    - ENC[AES256_GCM,data:hhyLlKEJeA==,iv:cddyXO9MwVv0Jv29w3eYctqi1CUY+vlGPCZdMd0tqko=,tag:B19PGZwUOCHxtL0KYI+ORA==,type:comment]
    - ENC[AES256_GCM,data:vQ==,iv:ZYReSow2kAGuLqAF1bb5eS8FDNODGxY9Ezc2G1j4rDo=,tag:suXzXVGjEkMVOGXlI9gpew==,type:str]
    - ENC[AES256_GCM,data:tQ==,iv:CCtK6yp4DhBGIdFNXFLtBLVeRvV3B4IoOXppKOCBYhA=,tag:bOMHRfV/8yvR6OUG9lbj9Q==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBXMVRYMWRrcTlCMUNYQU9j
            K283ZjdqQ3p0aHhSTnNvQ3RyZjlhOXF1c2pFCno3cGo3ZGdLV2FGS0VLTUwwMVRa
            dEVPNmxJN2c1L05xejd4N09SWTZEV1kKLS0tIDFCYzlReVRMVEsrZURPQVhOam5s
            R2k0aDNmTkJGeWlQRThGV3N1dUtvalEKp8cNqRJpZOAqhamFFyDW0lz7FMyW1JPv
            SsXqW93/thWuAnIrU8CJNKmRtbGrdoFsYQ6g28opJJ0OKCgWQLjwaQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB4M0NucUJ6aTQrVGhuU3NM
            NW5HT09GQzJpMDF0T1EzblVGajdPZkErUVhrCitXZ1F3VS9UU1lERzFIL20zT0k2
            ZzRjWTFNbHMzT3FVOWxUSGYrQ1lKS0kKLS0tIGxYZ3NyVm9QN2diNDFuMVo5K3Nz
            bWlDcXZBOE8rSUJhTFB3MWV3ZkZ1MncKEzlQCgyiUjLlGoAy+ws0UVswA7iNh2ww
            8+tT44WgxucuicOBTXmd5CRPqBlpobAYxEFBxvC9vo9Iq679EaWKHg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    lastmodified: "2026-12-25T18:09:50Z"
    mac: ENC[AES256_GCM,data:nCGF70NwdgBgqmzN280vUc3gXx4ui78cunEqHnpt8bOCJmi27Y5B6Vv/UIHqmrVGWw7lRasb/ILOJJUsJlE+WcAINbxwwpRFwzB9R3d8DQtVJPnqIQPVYn56LY8vtJUe5Qu7Mvpyu2eLNzAU3EpJ7oDwM936DvaW1HEhDWejKcM=,iv:OhV08FzTvVL7bQBIgXVjovtejsfPwtcncAUn9olKTD0=,tag:BX+PWHNd0NmNhBjxf48GJg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
