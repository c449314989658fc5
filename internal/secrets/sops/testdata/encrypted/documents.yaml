#ENC[AES256_GCM,data:o4rR46F8uNtPNtff,iv:+1wCWHH8EbBzGewQkJwivcheypKZqi1XYLqV+oljsMs=,tag:Hy6C1Hf6J04lsSbCV+o2pQ==,type:comment]
a:
    #ENC[AES256_GCM,data:J/M2l5Mz,iv:m1xU4DGCb5K301xacsYC5NwmBW5XAyt5NNCcSfzztxg=,tag:SvqjT8zEQyQRcZXX6eSbgg==,type:comment]
    b: ENC[AES256_GCM,data:Cpl/,iv:9vdH0bgKzeQrg4YlbX1gQ5FLheZf21n+5Ep7xYc5/X0=,tag:Pxlm5mWvRV2QHcJVlSnUTQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBVOW9aQ0w3KzVuS1FJbW44
            YjJzOG5BUE1KY2dmN0w2YnhtOVBaT2cwb0M4CmJ5T2FDQ3BJa0Z3cWFxNW5GSVNy
            WnlUSVZ6a0g3M05tVzJETHI0NkNxQlEKLS0tIFRad0JyT0p3RjhENWhRTGsyckgz
            Q1lOTC90WDJRUWR5LzNIdGo3VUpXWWsKb//IDDDc0qBpST/j8QPY5t92KRRZjpYQ
            uv1UpIAtrRsdFDCGadvaoEbmw94Wc7RP82s1evHgrNiTKEJYP9JTMw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAxU1A0MnJJdldSOUEvNnNZ
            RDIxb1cyeVkyc0tNQWM2RisrLy8rVlAxRmk0Cm1oMnV6QXNMb3lEU0RBU2tweGdw
            ZVJoKzM3bWlIZWdnbFRDT3Uzcm9LaGcKLS0tIFdXRjB3MkJiRkFSblNQQllGMzdM
            NUhnT0JUcy9CQ290dmxESU85NkhpeEEKQmCFqansgH67/DxN4l9C0Ixhh+QD8o1w
            S3iNQXKS3mSqx3EbTpcGUyZxGXh2UF7Zk1h+Q86izfshBKFb722UNQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    lastmodified: "2026-12-25T18:09:50Z"
    mac: ENC[AES256_GCM,data:tJcn5LpE9U7o54sHc5tq2puwhh0v1izAoVZrZlWxSTA6d13u22FM1gl6KUDNSgiFET4OOzyyL1Ehwirl8pIvU5grWMMPi4UkhZyFWV3lREo/+NntqkhXMKGOWZU5hXk/VttuSkVNZylpsZHUvHXUFUO32gd59Ko85f3SYaz7ils=,iv:n+p12yPCupc9Jtzb/rFZGR7KD/mHJiCayawxDBnLqZk=,tag:yJKVgMvZz1IGNv9m1SIfKA==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
---
c: ENC[AES256_GCM,data:J7/b,iv:kjz65Ct4uZfMo+bQr6k6+vq4P/XF0MEFeamEo/wWKLc=,tag:OJUh0tgnt0/r1f+YK0cJgQ==,type:str]
#ENC[AES256_GCM,data:Y3t1nw==,iv:GZTwyQcMSH0n/uqf8s7llnxDTDAmA1b+nbDjGbCCaZQ=,tag:f+CTpq0xQGh6XIR4Vn68jw==,type:comment]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBVOW9aQ0w3KzVuS1FJbW44
            YjJzOG5BUE1KY2dmN0w2YnhtOVBaT2cwb0M4CmJ5T2FDQ3BJa0Z3cWFxNW5GSVNy
            WnlUSVZ6a0g3M05tVzJETHI0NkNxQlEKLS0tIFRad0JyT0p3RjhENWhRTGsyckgz
            Q1lOTC90WDJRUWR5LzNIdGo3VUpXWWsKb//IDDDc0qBpST/j8QPY5t92KRRZjpYQ
            uv1UpIAtrRsdFDCGadvaoEbmw94Wc7RP82s1evHgrNiTKEJYP9JTMw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17u9u9my34jqkhuy4u72u4dusxugrtttjkvwm35d8mryj3rcstvxsf2957n
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAxU1A0MnJJdldSOUEvNnNZ
            RDIxb1cyeVkyc0tNQWM2RisrLy8rVlAxRmk0Cm1oMnV6QXNMb3lEU0RBU2tweGdw
            ZVJoKzM3bWlIZWdnbFRDT3Uzcm9LaGcKLS0tIFdXRjB3MkJiRkFSblNQQllGMzdM
            NUhnT0JUcy9CQ290dmxESU85NkhpeEEKQmCFqansgH67/DxN4l9C0Ixhh+QD8o1w
            S3iNQXKS3mSqx3EbTpcGUyZxGXh2UF7Zk1h+Q86izfshBKFb722UNQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age18pfwye3stpe3k9khd2uke34au76nlmfhrtxemjscv9wvqqxhvggqcjjemr
    lastmodified: "2026-12-25T18:09:50Z"
    mac: ENC[AES256_GCM,data:tJcn5LpE9U7o54sHc5tq2puwhh0v1izAoVZrZlWxSTA6d13u22FM1gl6KUDNSgiFET4OOzyyL1Ehwirl8pIvU5grWMMPi4UkhZyFWV3lREo/+NntqkhXMKGOWZU5hXk/VttuSkVNZylpsZHUvHXUFUO32gd59Ko85f3SYaz7ils=,iv:n+p12yPCupc9Jtzb/rFZGR7KD/mHJiCayawxDBnLqZk=,tag:yJKVgMvZz1IGNv9m1SIfKA==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
